package file

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"path"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/culvert-data/culvert/connector"
	"github.com/culvert-data/culvert/internal/columns"
	"github.com/culvert-data/culvert/internal/format"
)

// What one writer may use. The rows of a partition that finds no file free wait in memory, so
// that partitions which take turns do not close one another's files after a few rows each.
const (
	mostOpenFiles = 32
	mostBuffered  = 256 << 20 // by the formats, in all open files
	mostWaiting   = 64 << 20
	// mostWholeFiles applies instead of all that where no file can be closed early.
	mostWholeFiles = 512
	// Beside its values, a waiting partition costs about this much for each column.
	columnOverhead = 512
)

type partitionKey struct{ folder, name string }

// partition is the rows of one table on their way to one folder.
type partition struct {
	layout *layout
	folder string

	file     *stagedFile // nil unless a file is open
	encoder  format.Writer
	final    string
	rows     int
	lastUsed int

	waiting      []connector.Batch
	builder      *connector.Builder
	waitingBytes int64

	selected []int32 // rows of the batch at hand
}

type writer struct {
	*stage
	layouts      map[*connector.Table]*layout
	partitions   map[*layout]map[string]*partition
	shared       map[partitionKey]*partition // whole files, which tables may share
	all, opened  []*partition
	waitingBytes int64
	writes       int
	key          []byte
}

func newWriter(s *stage, layouts map[*connector.Table]*layout) *writer {
	return &writer{stage: s, layouts: layouts, partitions: map[*layout]map[string]*partition{}, shared: map[partitionKey]*partition{}}
}

func (w *writer) partition(l *layout, below []byte) *partition {
	if p := w.partitions[l][string(below)]; p != nil {
		return p
	}
	key := partitionKey{path.Join(l.folder, string(below)), l.name}
	p := w.shared[key]
	if p == nil {
		p = &partition{layout: l, folder: key.folder}
		if w.all = append(w.all, p); w.options.isWhole() {
			w.shared[key] = p
		}
	}
	if w.partitions[l] == nil {
		w.partitions[l] = map[string]*partition{}
	}
	w.partitions[l][string(below)] = p
	return p
}

// checkOps guards against a source that did not say that its table has changes.
func checkOps(b connector.Batch) error {
	if b.Table.Changes {
		return nil
	}
	if row := slices.IndexFunc(b.Ops, func(op connector.Op) bool { return op != connector.Insert }); row >= 0 {
		return &connector.ValueError{Table: b.Table.ID.String(), Key: b.Key(row), Err: fmt.Errorf("its source promised only inserts, and this row is %s", b.Op(row))}
	}
	return nil
}

func (w *writer) Write(ctx context.Context, b connector.Batch) error {
	l := w.layouts[b.Table]
	if err := cmp.Or(ctx.Err(), checkOps(b), w.checkCharset(b, l)); err != nil {
		return err
	}
	rows := l.pick(b)
	if l.partition == nil {
		if err := w.send(w.partition(l, nil), rows, nil); err != nil {
			return err
		}
		return w.keepToBudget()
	}
	var touched []*partition
	for row := range b.Len() {
		var err error
		if w.key, err = l.appendPartition(w.key[:0], b, row); err != nil {
			return err
		}
		p := w.partition(l, w.key)
		if p.selected = append(p.selected, int32(row)); len(p.selected) == 1 {
			touched = append(touched, p)
		}
	}
	for _, p := range touched {
		selected := p.selected
		if p.selected = nil; len(touched) == 1 {
			selected = nil
		}
		if err := w.send(p, rows, selected); err != nil {
			return err
		}
	}
	return w.keepToBudget()
}

// checkCharset finds the value that the conversion of the whole file would fail on.
func (w *writer) checkCharset(b connector.Batch, l *layout) error {
	if w.charset == nil {
		return nil
	}
	encoder := w.charset.NewEncoder()
	for _, column := range l.picked {
		t, values := &b.Table.Columns[column].Type, b.Rows.Column(column)
		if t.Kind != connector.String && t.Kind != connector.JSON && !t.Kind.IsNested() {
			continue
		}
		for row := range b.Len() {
			if values.IsNull(row) {
				continue
			}
			if w.key = t.AppendText(w.key[:0], values, row); slices.ContainsFunc(w.key, func(c byte) bool { return c >= 0x80 }) {
				if _, err := encoder.Bytes(w.key); err != nil {
					return b.ValueError(row, column, fmt.Errorf("it has a character that %s lacks; set encoding = UTF-8", w.charset.Name))
				}
			}
		}
	}
	return nil
}

// send writes the selected rows of b, or makes them wait. A nil selection is all rows.
func (w *writer) send(p *partition, b connector.Batch, selected []int32) error {
	b.Table = p.layout.table
	if p.file != nil || p.waitingBytes == 0 && len(w.opened) < mostOpenFiles || w.options.isWhole() {
		if selected != nil {
			b = columns.TakeRows(b, selected)
		}
		return w.put(p, b)
	}
	size, rows := 0, b.Len()
	if p.builder == nil {
		p.builder, size = connector.NewBuilder(p.layout.table), len(p.layout.picked)*columnOverhead
	}
	if selected != nil {
		rows = len(selected)
	}
	for row := range rows {
		if selected != nil {
			row = int(selected[row])
		}
		for i, values := range b.Rows.Columns() {
			columns.AppendValue(p.builder.Column(i), values, row)
			size += sizeOf(values, row, row+1)
		}
		if p.builder.EndRow(connector.Insert); p.builder.Full() {
			p.waiting = append(p.waiting, p.builder.Take())
		}
	}
	p.waitingBytes, w.waitingBytes = p.waitingBytes+int64(size), w.waitingBytes+int64(size)
	return nil
}

// sizeOf returns about how many bytes some values of a column take.
func sizeOf(values arrow.Array, from, to int) int {
	size := 8 * (to - from)
	switch a := values.(type) {
	case interface{ ValueLen(int) int }:
		for i := from; i < to; i++ {
			size += a.ValueLen(i)
		}
	case array.ListLike:
		for i := from; i < to; i++ {
			start, end := a.ValueOffsets(i)
			size += sizeOf(a.ListValues(), int(start), int(end))
		}
	case *array.Struct:
		for i := range a.NumField() {
			size += sizeOf(a.Field(i), from, to)
		}
	}
	return size
}

// put writes to the partition's file, and starts another whenever that is full.
func (w *writer) put(p *partition, b connector.Batch) error {
	most := w.options.RowsPerFile
	if w.options.isWhole() {
		most = math.MaxInt
	}
	w.writes++
	p.lastUsed = w.writes
	for b.Len() > 0 {
		if p.file == nil {
			if err := w.start(p); err != nil {
				return err
			}
		}
		fitting, rest := b, connector.Batch{}
		if room := most - p.rows; room < b.Len() {
			fitting, rest = b.Slice(0, room), b.Slice(room, b.Len())
		}
		if err := p.encoder.Write(fitting); err != nil {
			return err
		}
		if p.rows, b = p.rows+fitting.Len(), rest; p.rows == most {
			if err := w.end(p); err != nil {
				return err
			}
		}
	}
	return nil
}

func (w *writer) start(p *partition) (err error) {
	if len(w.opened) >= mostWholeFiles && w.options.isWhole() {
		return errors.New("one file for each table and partition takes more than 512 open files; leave out single_file_mode and file_name")
	}
	if len(w.opened) >= mostOpenFiles && !w.options.isWhole() {
		if err := w.end(slices.MinFunc(w.opened, func(a, b *partition) int { return a.lastUsed - b.lastUsed })); err != nil {
			return err
		}
	}
	if p.final, err = w.finalPath(p.layout, p.folder); err != nil {
		return err
	}
	file, err := w.create()
	if err != nil {
		return err
	}
	if p.encoder, err = w.encoder.NewWriter(file, p.layout.table); err != nil {
		w.discard(file)
		return err
	}
	p.file, p.rows, w.opened = file, 0, append(w.opened, p)
	return nil
}

func (w *writer) end(p *partition) error {
	if err := p.encoder.Close(); err != nil {
		return err
	}
	p.encoder = nil
	if err := p.file.close(); err != nil {
		return err
	}
	w.moves = append(w.moves, move{From: p.file.path, To: p.final, Target: w.target(p.layout)})
	p.file, w.opened = nil, slices.DeleteFunc(w.opened, func(other *partition) bool { return other == p })
	return nil
}

// drain writes a partition's waiting rows.
func (w *writer) drain(p *partition) error {
	if p.builder == nil {
		return nil
	}
	batches := append(p.waiting, p.builder.Take())
	w.waitingBytes -= p.waitingBytes
	p.waiting, p.builder, p.waitingBytes = nil, nil, 0
	for _, b := range batches {
		if err := w.put(p, b); err != nil {
			return err
		}
	}
	return nil
}

func (w *writer) keepToBudget() error {
	if w.waitingBytes > mostWaiting {
		slices.SortStableFunc(w.all, func(a, b *partition) int { return cmp.Compare(b.waitingBytes, a.waitingBytes) })
		for i := 0; w.waitingBytes > mostWaiting/2; i++ {
			if err := w.drain(w.all[i]); err != nil {
				return err
			}
		}
	}
	for len(w.opened) > 1 && !w.options.isWhole() {
		var total int64
		for _, p := range w.opened {
			total += p.encoder.Buffered()
		}
		if total <= mostBuffered {
			break
		}
		largest := slices.MaxFunc(w.opened, func(a, b *partition) int { return cmp.Compare(a.encoder.Buffered(), b.encoder.Buffered()) })
		if err := w.end(largest); err != nil {
			return err
		}
	}
	return nil
}

func (w *writer) Flush(ctx context.Context) ([]connector.Token, error) {
	for _, p := range w.all {
		err := ctx.Err()
		if err == nil {
			err = w.drain(p)
		}
		if err == nil && p.file != nil {
			err = w.end(p)
		}
		if err != nil {
			return nil, err
		}
	}
	w.all = nil
	clear(w.partitions)
	clear(w.shared)
	return w.tokens(ctx)
}

func (w *writer) Close() error {
	for _, p := range w.opened {
		if p.encoder != nil {
			p.encoder.Discard()
		}
		w.discard(p.file)
	}
	w.opened, w.all = nil, nil
	w.dropUnflushed()
	return nil
}
