package expr

func generalFunctions() []function {
	const commonType = "the [common type](sql.md#types) of its values"
	return []function{{
		"COALESCE", "value any, more any...", commonType, "The first value that is not NULL. Later ones are not evaluated.",
		examples{"COALESCE(NULL, 2, 1/0)", "2"},
		site.coalesce,
	}, {
		"IFNULL", "value any, otherwise any", commonType, "COALESCE of two values.",
		examples{"IFNULL(NULL, 'unknown')", "'unknown'"},
		site.coalesce,
	}, {
		"NULLIF", "x any, unwanted any", sameType, "NULL if the two are equal, otherwise x.",
		examples{"NULLIF('', '')", "NULL", "NULLIF(5, 0)", "5"},
		func(s site, args []*Expr) *Expr { return s.nullIf(args[0], args[1]) },
	}, {
		"MULTI_IF", "condition any, value any, more any...", commonType, "Takes conditions and values in turn, then a last value. It gives the value of the first true condition, or the last.",
		examples{"MULTI_IF(75 >= 90, 'A', 75 >= 70, 'B', 'C')", "'B'"},
		func(s site, args []*Expr) *Expr {
			if len(args)%2 == 0 {
				return s.refuse("MULTI_IF needs a last value, for rows that meet no condition")
			}
			return s.firstTrue(args)
		},
	}, {
		"ARRAY", "values any...", "an array of " + commonType, "An array of the values.",
		examples{"ARRAY(1, 2.5, NULL)", "[1,2.5,null]", "ARRAY('a', 'b')[1]", "'b'"},
		site.array,
	}, {
		"ARRAY_MAX", "values array", "the type of the elements", "The greatest element, leaving out NULLs.",
		examples{"ARRAY_MAX(ARRAY(3, NULL, 7))", "7"},
		extreme(1),
	}, {
		"ARRAY_MIN", "values array", "the type of the elements", "The least element, leaving out NULLs.",
		examples{"ARRAY_MIN(SPLIT('b,a,c', ','))", "'a'"},
		extreme(-1),
	}}
}
