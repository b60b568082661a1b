package packet

import (
	"errors"
	"iter"
	"slices"
)

// Fragments yields p itself if its body fits one message, and otherwise its
// fragments, each a packet to be signed.
func (p *Packet) Fragments() iter.Seq[*Packet] {
	return func(yield func(*Packet) bool) {
		if len(p.Content) <= FragmentSize {
			yield(p)
			return
		}
		for offset := 0; offset < len(p.Content); offset += FragmentSize {
			f := *p
			f.Content = p.Content[offset:min(offset+FragmentSize, len(p.Content))]
			f.Body, f.Whole = Describe(f.Content), &Whole{Section: p.Body, Offset: offset}
			if !yield(&f) {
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
