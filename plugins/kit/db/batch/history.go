package batch

// A History says which records of a file a table with no key has had. It holds
// spans, not a highest number, because a replay may give a file's end before its start.
type History struct{ Spans []Span }

// A Span is the records from First to Last. Changed is set if it differs from what is stored.
type Span struct {
	First, Last int64
	Changed     bool
}

// Has reports whether the table has had a record.
func (h *History) Has(number int64) bool {
	for _, s := range h.Spans {
		if s.First <= number && number <= s.Last {
			return true
		}
	}
	return false
}

// Add notes that the table has had some records.
func (h *History) Add(first, last int64) {
	for i := range h.Spans {
		if s := &h.Spans[i]; s.First <= first && first <= s.Last+1 {
			s.Changed = s.Changed || last > s.Last
			s.Last = max(s.Last, last)
			return
		}
	}
	h.Spans = append(h.Spans, Span{first, last, true})
}
