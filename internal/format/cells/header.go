package cells

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

// HeaderRows is how many rows from the top [FindHeader] should be given.
const HeaderRows = 50

// FindHeader returns the position of the header among a file's first rows, or -1 if all are empty.
// What stands above it is a title. names are the columns expected, if any are known.
func FindHeader(rows [][]string, names []string) int {
	first := slices.IndexFunc(rows, func(row []string) bool { return filled(row) > 0 })
	if first < 0 {
		return -1
	}
	best, most := -1, 0
	if len(names) > 0 {
		expected := make(map[string]bool, len(names))
		for _, name := range names {
			expected[Fold(name)] = true
		}
		for i, row := range rows {
			found := map[string]bool{}
			for _, cell := range row {
				if key := Fold(cell); expected[key] {
					found[key] = true
				}
			}
			if len(found) > most {
				best, most = i, len(found)
			}
		}
	}
	if best >= 0 {
		return best
	}
	return first + belowTitle(rows[first:])
}

// belowTitle takes the first full row for the header, but only on evidence that the rows above
// are not the table's: choosing too low would lose a row.
func belowTitle(rows [][]string) int {
	width := 0
	for _, row := range rows {
		width = max(width, filled(row))
	}
	full := slices.IndexFunc(rows, func(row []string) bool {
		n := filled(row)
		return n == width || (n > 1 && n == width-1 && isBlank(row[0]))
	})
	if full == 0 {
		return 0
	}
	setApart := filled(rows[full-1]) == 0 || strings.HasPrefix(rows[full-1][0], "#")
	if !hasValues(rows[full]) && (setApart || slices.ContainsFunc(rows[full+1:], hasValues)) {
		return full
	}
	// The full row is data, so the header leaves some column without a name.
	for i := full - 1; i >= 0; i-- {
		if n := filled(rows[i]); n > 1 && 2*n >= width && !hasValues(rows[i]) {
			return i
		}
	}
	if setApart && width > 1 {
		return full
	}
	return 0
}

func isBlank(cell string) bool { return strings.TrimSpace(cell) == "" }

func filled(row []string) (n int) {
	for _, cell := range row {
		if !isBlank(cell) {
			n++
		}
	}
	return n
}

func hasValues(row []string) bool { return slices.ContainsFunc(row, IsValue) }

// IsValue reports whether a cell is a number or a date, and so unlikely to name a column.
// A year may well name one.
func IsValue(cell string) bool {
	text := trim([]byte(cell))
	if year, err := strconv.Atoi(string(text)); err == nil {
		return year < 1900 || year > 2100
	}
	_, pointed := respell(nil, text, '.')
	_, commaed := respell(nil, text, ',')
	_, dated := readMoment(text)
	return pointed || commaed || dated
}

// Names makes column names of a header: without surrounding space, column_3 where the third cell
// is empty, and total_2 for the second total.
func Names(header []string) []string {
	names, taken, next := make([]string, len(header)), map[string]bool{}, map[string]int{}
	for i, cell := range header {
		if name := strings.TrimSpace(cell); name != "" && !taken[name] {
			names[i], taken[name] = name, true
		}
	}
	for i, cell := range header {
		if names[i] != "" {
			continue
		}
		base := strings.TrimSpace(cell)
		if base == "" {
			base = "column_" + strconv.Itoa(i+1)
		}
		name := base
		for taken[name] {
			next[base]++
			name = base + "_" + strconv.Itoa(next[base]+1)
		}
		names[i], taken[name] = name, true
	}
	return names
}

// Fold returns what two spellings of one name share: "Order ID " and "order_id" fold alike.
func Fold(name string) string {
	return strings.Map(func(r rune) rune {
		if r >= '！' && r <= '～' {
			r += '!' - '！'
		}
		if unicode.IsSpace(r) || r == '_' || r == '-' {
			return -1
		}
		return unicode.ToLower(r)
	}, name)
}

// Match returns, for each name of a header (see [Names]), its position in columns or -1. An exact
// name wins over one that only folds alike; two equally good candidates are an error.
func Match(header, columns []string) ([]int, error) {
	exact := make(map[string]int, len(columns))
	for i, name := range columns {
		exact[name] = i + 1
	}
	positions, taken := make([]int, len(header)), make([]bool, len(columns))
	for i, name := range header {
		if positions[i] = exact[name] - 1; positions[i] >= 0 {
			taken[positions[i]] = true
		}
	}
	alike := map[string][]int{}
	for i, name := range columns {
		if !taken[i] {
			alike[Fold(name)] = append(alike[Fold(name)], i)
		}
	}
	for i, name := range header {
		candidates := alike[Fold(name)]
		switch {
		case positions[i] >= 0 || len(candidates) == 0:
		case len(candidates) > 1:
			return nil, fmt.Errorf("the header's %q could be column %q or %q; spell it exactly", name, columns[candidates[0]], columns[candidates[1]])
		case taken[candidates[0]]:
			other := header[slices.Index(positions, candidates[0])]
			return nil, fmt.Errorf("the header's %q and %q could both be column %q; spell one of them exactly", other, name, columns[candidates[0]])
		default:
			positions[i], taken[candidates[0]] = candidates[0], true
		}
	}
	return positions, nil
}
