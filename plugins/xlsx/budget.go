package xlsx

import (
	"fmt"

	"github.com/dustin/go-humanize"
)

const (
	// A row is long if its cells cite more than longRow bytes of shared text. Such rows
	// are costly to every later stage, so their repeats get 1/longShare of max_unpacked.
	longRow   = 1 << 20
	longShare = 128
)

// cited counts the shared text that cells stand for: all of it, and that of long rows.
type cited struct{ all, long int64 }

// A budget bounds what a workbook grows to as its shared texts are written out. A few
// bytes of a sheet can cite megabytes, so the size of the parts does not.
type budget struct {
	maxUnpacked int64
	// parts is the size of the workbook's parts, and texts that of its shared texts, each once.
	parts, texts int64
	// bySheet holds the most that any one pass over each part has cited, and total their sum.
	bySheet map[string]cited
	total   cited
}

// charge notes how much a pass over a sheet's part has cited so far, and fails past the limits.
func (b *budget) charge(part string, pass cited) error {
	before := b.bySheet[part]
	if pass.all <= before.all {
		return nil
	}
	total := cited{all: b.total.all + pass.all - before.all, long: b.total.long + pass.long - before.long}
	if total.all-b.texts > b.maxUnpacked-b.parts {
		return fmt.Errorf("with its shared texts written out, the workbook holds more than the limit of %s: raise max_unpacked if it is sound", size(b.maxUnpacked))
	}
	if most := b.maxUnpacked / longShare; total.long-b.texts > most {
		return fmt.Errorf("rows of over %s repeat more than the limit of %s of shared text: raise max_unpacked if the workbook is sound", size(longRow), size(most))
	}
	b.bySheet[part] = pass
	b.total = total
	return nil
}

func size(bytes int64) string { return humanize.IBytes(uint64(bytes)) }

// A tab counts what one pass over a sheet cites.
type tab struct {
	budget *budget
	part   string
	// earlier is of the rows before this one.
	earlier cited
	row     int64
}

func (t *tab) sum() cited {
	sum := t.earlier
	sum.all += t.row
	if t.row > longRow {
		sum.long += t.row
	}
	return sum
}

func (t *tab) nextRow() {
	t.earlier = t.sum()
	t.row = 0
}

// cite is called before a text is copied.
func (t *tab) cite(size int) error {
	t.row += int64(size)
	return t.budget.charge(t.part, t.sum())
}
