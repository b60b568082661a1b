package xml

import (
	"fmt"
	"strings"
)

// A path is the local names of elements, each within the one before it.
type path struct {
	steps []string
	// rooted is set if the first step must be the document's root.
	rooted bool
}

// parsePath reads a path such as "Invoice/Line" or "/Invoices/Invoice". That of "" has no steps.
func parsePath(text string) (path, error) {
	if text == "" {
		return path{}, nil
	}
	rest, anywhere := strings.CutPrefix(text, "//")
	var p path
	if !anywhere {
		rest, p.rooted = strings.CutPrefix(rest, "/")
	}
	for step := range strings.SplitSeq(rest, "/") {
		if !isName(step) {
			return path{}, fmt.Errorf(`%q is not a name, or a path of names such as "Invoice/Line"`, text)
		}
		p.steps = append(p.steps, string(localName([]byte(step))))
	}
	return p, nil
}

func isName(text string) bool {
	return text != "" && text[0] != '.' && skipName([]byte(text), 0) == len(text)
}

func (p path) String() string {
	if p.rooted {
		return "/" + strings.Join(p.steps, "/")
	}
	return strings.Join(p.steps, "/")
}

// openName returns the local name of the open element at a depth, from 0.
func (w *walker) openName(depth int) []byte {
	end := len(w.open)
	if depth+1 < len(w.starts) {
		end = w.starts[depth+1]
	}
	return localName(w.open[w.starts[depth]:end])
}

// at reports whether the open elements end with those of a path.
func (w *walker) at(p path) bool {
	first := w.depth() - len(p.steps)
	if first < 0 || (p.rooted && first > 0) {
		return false
	}
	for i, step := range p.steps {
		if string(w.openName(first+i)) != step {
			return false
		}
	}
	return true
}
