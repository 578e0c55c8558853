// Package expr types SQL expressions and evaluates them a column at a time.
package expr

import (
	"fmt"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/culvert-data/culvert/connector"
	"github.com/culvert-data/culvert/internal/columns"
)

// Expr is a typed expression. It is safe for concurrent use.
type Expr struct {
	Type connector.Type

	at       int
	eval     func(frame) *vector
	constant *vector        // in place of eval
	digits   string         // of a number as written, so that it stays exact beside a decimal
	zone     *time.Location // in which an instant is shown, or a wall time was taken; nil is UTC
	seesNull bool           // as an argument, it does not make its function NULL
}

// Rows is what an expression is evaluated over.
type Rows struct {
	Columns []arrow.Array // by slot; those that it does not read may be nil
	Len     int
	Now     time.Time
}

// evaluation is the state of one expression's work on some rows.
type evaluation struct {
	columns []arrow.Array
	n       int
	now     time.Time
	shared  map[*Expr]*vector
	loaded  map[int]*vector
	failure *Failure
	scratch *scratch // nil while constants are folded, as those must last
}

func start(r Rows, s *scratch) frame {
	return frame{evaluation: &evaluation{columns: r.Columns, n: r.Len, now: r.Now, shared: map[*Expr]*vector{}, loaded: map[int]*vector{}, scratch: s}}
}

// Failure is why an expression has no value for one row.
type Failure struct {
	Row int
	At  int // in the query
	Err error
}

// TooManyRowsError is the cause of a Failure that fewer rows at a time would avoid.
type TooManyRowsError struct {
	Fit int // about how many rows would do
}

func (TooManyRowsError) Error() string { return "the values are too large to compute together" }

// Values computes the expression for every row.
func (e *Expr) Values(r Rows) (arrow.Array, *Failure) {
	f := start(r, borrowScratch())
	defer f.scratch.giveBack()
	v := f.run(e)
	if v.isNull(0) && v.mask == oneValue || e.Type.Kind == connector.Null {
		return columns.Nulls(e.Type, f.n), f.failure
	}
	if v.mask == oneValue {
		v = site{at: e.at}.eachRow(f, &e.Type, []*vector{v}, nil, func(r *row) error { return r.copy(0) })
	}
	if f.failure != nil {
		return nil, f.failure
	}
	return store(&e.Type, v, f.n), nil
}

// Matches returns, in order, the rows for which the expression is true.
func (e *Expr) Matches(r Rows) ([]int32, *Failure) {
	f := start(r, borrowScratch())
	defer f.scratch.giveBack()
	rows, n := make([]int32, f.n), 0
	for i, matches := range flagBytes(f.where(f.run(e), true)) {
		rows[n] = int32(i)
		n += int(matches)
	}
	return rows[:n], f.failure
}

// frame is the rows for which a value is wanted. CASE, AND, OR and COALESCE skip the rows
// that they have settled; kernels treat those as NULL, and so raise no error for them.
type frame struct {
	*evaluation
	skip []bool
}

func (f frame) run(e *Expr) *vector {
	if e.constant != nil {
		return e.constant
	}
	if f.failure != nil {
		return allNull
	}
	return e.eval(f)
}

// nulls returns the rows that are skipped or where an argument is NULL. The result may be shared.
func (f frame) nulls(args ...*vector) []bool {
	null := f.skip
	for _, v := range args {
		switch {
		case v.null == nil:
		case null == nil && v.mask == everyRow:
			null = v.null
		default:
			null = f.or(null, v.null)
		}
	}
	return null
}

// site is a place in the query at which expressions are made and blamed.
type site struct {
	*Binder
	at      int
	name    string // of the function or operator
	lenient bool   // a row that fails is NULL
}

// fail keeps the first failure. What is computed after it is thrown away.
func (s site) fail(f frame, row int, err error) *vector {
	if f.failure == nil {
		if s.name != "" {
			err = fmt.Errorf("%s: %w", s.name, err)
		}
		f.failure = &Failure{Row: row, At: s.at, Err: err}
	}
	return allNull
}

// lazy makes an expression that runs its own arguments. If they are all constant, so is it.
func (s site) lazy(t connector.Type, args []*Expr, eval func(frame) *vector) *Expr {
	e, foldable := &Expr{Type: t, at: s.at, eval: eval}, len(args) > 0
	for _, arg := range args {
		if arg == invalid {
			return invalid
		}
		foldable = foldable && arg.constant != nil
	}
	if foldable {
		// A failure waits for a row that reaches it, as in CASE WHEN false THEN 1/0.
		const largestKept = 1 << 20
		if v, failure := tryOnce(e); failure == nil && len(v.data) <= largestKept {
			one := *v
			if one.mask = oneValue; !v.isNull(0) {
				one.null = nil
			}
			e.constant = &one
		}
	}
	return e
}

func tryOnce(e *Expr) (*vector, *Failure) {
	f := start(Rows{Len: 1}, nil)
	v := f.run(e)
	return v, f.failure
}

// kernel makes an expression from a function of its arguments' values.
func (s site) kernel(t connector.Type, args []*Expr, compute func(frame, []*vector) *vector) *Expr {
	return s.lazy(t, args, func(f frame) *vector {
		values, held := make([]*vector, len(args)), 0
		for i, arg := range args {
			values[i] = f.run(arg)
			held = s.hold(f, held, values[i])
		}
		if f.failure != nil {
			return allNull
		}
		return compute(f, values)
	})
}

// hold adds a vector to the bytes that one step keeps at once, which many arguments or branches would multiply.
func (s site) hold(f frame, held int, v *vector) int {
	if held += v.size(); held > maxHeldBytes && f.n > 2 {
		s.fail(f, 0, TooManyRowsError{Fit: f.n / 4})
	} else if held > maxHeldRowBytes {
		s.fail(f, 0, errTooMuchHeld)
	}
	return held
}

// share lets build use a value many times, while it is computed once.
func (s site) share(value *Expr, build func(*Expr) *Expr) *Expr {
	if value.constant != nil || value == invalid {
		return build(value)
	}
	again := &Expr{Type: value.Type, at: value.at, zone: value.zone, eval: func(f frame) *vector { return f.shared[value] }}
	body := build(again)
	e := s.lazy(body.Type, []*Expr{value, body}, func(f frame) *vector {
		f.shared[value] = f.run(value)
		return f.run(body)
	})
	return e.in(body.zone)
}

// with returns a changed copy.
func (e *Expr) with(change func(*Expr)) *Expr {
	if e == invalid {
		return invalid
	}
	changed := *e
	change(&changed)
	return &changed
}

// as relabels values whose form is already right for t.
func (e *Expr) as(t connector.Type) *Expr {
	return e.with(func(e *Expr) { e.Type, e.digits = t, "" })
}

func (e *Expr) in(zone *time.Location) *Expr { return e.with(func(e *Expr) { e.zone = zone }) }

func (e *Expr) orNull() *Expr { return e.with(func(e *Expr) { e.seesNull = true }) }

func (e *Expr) is(kinds ...connector.Kind) bool {
	for _, k := range kinds {
		if e.Type.Kind == k {
			return true
		}
	}
	return false
}

// isValue reports a constant other than NULL.
func (e *Expr) isValue() bool { return e.constant != nil && !e.constant.isNull(0) }
