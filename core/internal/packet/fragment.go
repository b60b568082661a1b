package packet

import (
	"errors"
	"io"
	"iter"
	"slices"

	"github.com/xflow-etl/xflow/core/internal/buffer"
	"github.com/xflow-etl/xflow/sdk/wire/heap"
)

// Fragments reads the content that p.Body describes, which is more than [FragmentSize], a message's worth
// at a time. It yields each fragment as a packet to be signed, whose content is borrowed until the next.
func (p *Packet) Fragments(content io.ReaderAt) iter.Seq2[*Packet, error] {
	return func(yield func(*Packet, error) bool) {
		length := p.Body.Length
		room := slices.Grow(buffer.Get(), FragmentSize)
		defer buffer.Put(room)
		for offset := 0; offset < length; offset += FragmentSize {
			f := *p
			f.Content = room[:min(length-offset, FragmentSize)]
			if n, err := content.ReadAt(f.Content, int64(offset)); n < len(f.Content) {
				yield(nil, err)
				return
			}
			f.Body, f.Whole = Describe(f.Content), &Whole{Section: p.Body, Offset: offset}
			if !yield(&f, nil) {
				return
			}
		}
	}
}

// maxAssemblies lets the end of one packet overlap the start of the next.
const maxAssemblies = 2

// An Assembler joins the verified fragments of one stream. A packet that it
// gives up on shows as a gap, and is asked for again.
type Assembler struct {
	open []*assembly
}

type assembly struct {
	event   string
	whole   Section
	content []byte
	have    map[int]bool
}

// Add returns the whole packet once p completes it, and otherwise nil.
func (a *Assembler) Add(p *Packet) (*Packet, error) {
	if p.Whole == nil {
		return p, nil
	}
	i := slices.IndexFunc(a.open, func(s *assembly) bool { return s.event == p.Event && s.whole == p.Whole.Section })
	if i < 0 {
		if len(a.open) == maxAssemblies {
			a.open = slices.Delete(a.open, 0, 1)
		}
		heap.Trim(p.Whole.Length)
		i = len(a.open)
		a.open = append(a.open, &assembly{
			event: p.Event, whole: p.Whole.Section, content: make([]byte, p.Whole.Length), have: map[int]bool{},
		})
	}
	s := a.open[i]
	copy(s.content[p.Whole.Offset:], p.Content)
	if s.have[p.Whole.Offset] = true; len(s.have)*FragmentSize < s.whole.Length {
		return nil, nil
	}
	a.open = slices.Delete(a.open, i, i+1)
	if Describe(s.content) != s.whole {
		return nil, errors.New("its fragments do not match the digest of the whole")
	}
	whole := &Packet{Head: p.Head, Recipients: p.Recipients, Content: s.content}
	whole.Body, whole.Whole = s.whole, nil
	return whole, nil
}
