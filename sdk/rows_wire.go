package sdk

import (
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/xflow-etl/xflow/sdk/wire"
)

// sections returns the run's description, and its data in the order written.
func (r *Rows) sections() (*wire.Run, [][]byte, error) {
	run := &wire.Run{
		Table: tableToWire(r.Table), Sheet: []byte(r.Sheet), Count: uint64(r.count),
		First: r.First, Last: r.Last, Abort: r.Abort, Retried: r.Retried, Attributes: attributesToWire(r.Attributes),
	}
	if r.File != nil {
		run.File = fileToWire(r.File)
	}
	if r.count == 0 {
		return run, nil, nil
	}
	if len(r.cells) != len(r.Table.Columns) {
		return nil, nil, fmt.Errorf("table %q has %d columns, but its rows have %d", r.Table.Name, len(r.Table.Columns), len(r.cells))
	}
	data := append(append([][]byte{r.heads}, r.cells...), r.olds...)
	for _, section := range data {
		run.Lengths = append(run.Lengths, uint64(len(section)))
	}
	return run, data, nil
}

// readRun takes a run's sections off data, and checks that they are sound.
func readRun(run *wire.Run, data []byte) (r *Rows, rest []byte, err error) {
	r = &Rows{
		Sheet: string(run.Sheet), First: run.First, Last: run.Last, Abort: run.Abort, Retried: run.Retried,
		Attributes: attributesFromWire(run.Attributes),
	}
	if r.Table, err = tableFromWire(run.Table); err != nil {
		return nil, nil, err
	}
	if run.File != nil {
		r.File = new(fileFromWire(run.File))
	}
	width := len(r.Table.Columns)
	if run.Count == 0 && len(run.Lengths) == 0 {
		return r, data, nil
	}
	if len(run.Lengths) != 1+2*width || run.Count > run.Lengths[0] {
		return nil, nil, errors.New("its sections do not fit its table")
	}
	whole, sections := data, make([][]byte, len(run.Lengths))
	for i, length := range run.Lengths {
		if length > uint64(len(data)) {
			return nil, nil, errors.New("it is cut short")
		}
		sections[i], data = data[:length:length], data[length:]
	}
	r.count, r.heads, r.cells, r.olds = int(run.Count), sections[0], sections[1:1+width], sections[1+width:]
	withOld, ok := checkHeads(r.heads, r.count)
	if !ok {
		return nil, nil, errors.New("its records' heads are damaged")
	}
	sound := countSound(whole[len(r.heads):], r.cells, r.count)
	for i, c := range r.Table.Columns {
		if (i >= sound && !holdsCells(r.cells[i], r.count)) || !holdsCells(r.olds[i], withOld) {
			return nil, nil, fmt.Errorf("column %q is damaged", c.Name)
		}
	}
	return r, data, nil
}

// checkHeads returns how many of the records have old values.
func checkHeads(data []byte, count int) (withOld int, ok bool) {
	for range count {
		if len(data) == 0 || data[0]&^(hasOld|hasVersion) > byte(OpTruncate) {
			return 0, false
		}
		flags, numbers := data[0], 2
		if data = data[1:]; flags&hasOld != 0 {
			withOld++
		}
		if flags&hasVersion != 0 {
			numbers++
		}
		for range numbers {
			_, n := binary.Uvarint(data)
			if n <= 0 {
				return 0, false
			}
			data = data[n:]
		}
		if flags&hasVersion != 0 {
			if data, ok = skipCells(data, 1); !ok {
				return 0, false
			}
		}
	}
	return withOld, len(data) == 0
}

func holdsCells(data []byte, count int) bool {
	rest, ok := skipCells(data, count)
	return ok && len(rest) == 0
}

func skipCells(data []byte, count int) (rest []byte, ok bool) {
	for range count {
		if len(data) == 0 {
			return nil, false
		}
		head, n := uint64(data[0]), 1
		if head >= 0x80 {
			head, n = binary.Uvarint(data)
		}
		if n <= 0 || Type(head&(1<<typeBits-1)) > TypeJSON || head>>typeBits > uint64(len(data)-n) {
			return nil, false
		}
		data = data[n+int(head>>typeBits):]
	}
	return data, true
}

func tableToWire(t Table) *wire.Table {
	w := &wire.Table{Name: []byte(t.Name), Attributes: attributesToWire(t.Attributes)}
	for _, c := range t.Columns {
		w.Columns = append(w.Columns, &wire.Column{
			Name: []byte(c.Name), Type: uint32(c.Type), NotNull: c.NotNull,
			Precision: int64(c.Precision), Scale: int64(c.Scale), Native: []byte(c.Native),
			Attributes: attributesToWire(c.Attributes),
		})
	}
	for _, name := range t.Key {
		w.Key = append(w.Key, []byte(name))
	}
	return w
}

func tableFromWire(w *wire.Table) (Table, error) {
	t := Table{Name: string(w.GetName()), Attributes: attributesFromWire(w.GetAttributes())}
	for _, c := range w.GetColumns() {
		if c.Type > uint32(TypeJSON) {
			return t, fmt.Errorf("column %q has type %d, which this build does not know", c.Name, c.Type)
		}
		t.Columns = append(t.Columns, Column{
			Name: string(c.Name), Type: Type(c.Type), NotNull: c.NotNull,
			Precision: int(c.Precision), Scale: int(c.Scale), Native: string(c.Native),
			Attributes: attributesFromWire(c.Attributes),
		})
	}
	for _, name := range w.GetKey() {
		t.Key = append(t.Key, string(name))
	}
	return t, nil
}
