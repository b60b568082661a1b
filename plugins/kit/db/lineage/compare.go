package lineage

import "slices"

// unmatched is the origin of a column that is new.
const unmatched = -1

// origins returns, for each column that the table has now, the position that it had before.
// inferred is set if that rests on the values of some rows, and not on the catalogue.
func (l *look) origins() (from []int, inferred bool) {
	was, is := l.before, l.record
	from = make([]int, len(is.Columns))
	for i, c := range is.Columns {
		from[i] = was.index(c.Local)
		if was.sameTable(is) && c.Number != 0 {
			from[i] = slices.IndexFunc(was.Columns, func(old column) bool { return old.Number == c.Number })
		}
	}
	if was.sameTable(is) {
		return from, false
	}
	l.followPins(from)
	return from, l.followValues(from)
}

// followPins matches the columns that triggers have kept hold of. One that a trigger uses under a
// name which the last look did not see has been renamed, since triggers are made after a look.
func (l *look) followPins(from []int) {
	was, is := l.before, l.record
	pinned := func(i int) bool { return slices.Contains(l.identity.Pinned, l.Local.Columns[i].Name) }
	match := func(i, old int) {
		if from[i] == unmatched && pinned(i) && !slices.Contains(from, old) {
			from[i] = old
		}
	}
	// If every column is pinned, none can have gone, so each is where it was.
	inPlace := len(is.Columns) >= len(was.Columns)
	for i := 0; inPlace && i < len(was.Columns); i++ {
		inPlace = pinned(i) && (from[i] == unmatched || from[i] == i)
	}
	for i := 0; inPlace && i < len(was.Columns); i++ {
		match(i, i)
	}
	for k := 0; len(is.Key) == len(was.Key) && k < len(is.Key); k++ {
		match(is.Key[k], was.Key[k])
	}
}

// followValues matches each new column that holds the values of just one that has gone, and reports whether there is any.
func (l *look) followValues(from []int) (found bool) {
	candidates := map[int][]int{}
	claims := map[int]int{}
	for i := range from {
		for old := range l.before.Columns {
			if from[i] == unmatched && !slices.Contains(from, old) && sameValues(l.before.Sample, l.record.Sample, old, i) {
				candidates[i] = append(candidates[i], old)
				claims[old]++
			}
		}
	}
	for i, list := range candidates {
		if len(list) == 1 && claims[list[0]] == 1 {
			from[i], found = list[0], true
		}
	}
	return found
}

// step returns what has changed, as yet with no revision. recopy is set if rows may have values that no change has carried.
func (l *look) step() (s Step, recopy bool) {
	was, is := l.before, l.record
	if was.Sent != is.Sent {
		s.From = was.Sent
	}
	from, inferred := l.origins()
	for old, c := range was.Columns {
		if !slices.Contains(from, old) {
			s.Dropped = append(s.Dropped, c.Sent)
		}
	}
	for i, c := range is.Columns {
		if from[i] != unmatched {
			s.compare(was.Columns[from[i]], c)
			continue
		}
		s.Added = append(s.Added, c.Sent)
		local := l.Local.Columns[i]
		declared := local.Default || local.NotNull || local.Generated
		var suspects []string
		hidden := slices.Contains(l.identity.Filled, local.Name)
		if was.sameTable(is) {
			// The last look may have raced a rename, and missed a column that was there.
			hidden = hidden || slices.ContainsFunc(was.Columns, func(old column) bool { return old.Number == 0 || old.Number > c.Number })
		} else {
			suspects = s.suspects(was, i)
		}
		if suspects != nil {
			if s.Suspects == nil {
				s.Suspects = map[string][]string{}
			}
			s.Suspects[c.Sent] = suspects
			hidden = true
		}
		if declared || hidden {
			s.Filled = append(s.Filled, c.Sent)
		}
		recopy = recopy || hidden
	}
	return s, recopy || inferred
}

// suspects returns the columns that a new one may be under another name, where they have no numbers:
// those that have gone, and the one whose place it has, since another may have taken that one's name.
func (s *Step) suspects(was *record, place int) []string {
	list := slices.Clone(s.Dropped)
	if place < len(was.Columns) && !slices.Contains(list, was.Columns[place].Sent) {
		list = append(list, was.Columns[place].Sent)
	}
	return list
}

// compare notes how a column has changed.
func (s *Step) compare(was, is column) {
	if was.Sent != is.Sent {
		if s.Renamed == nil {
			s.Renamed = map[string]string{}
		}
		s.Renamed[was.Sent] = is.Sent
	}
	if was.Type != is.Type {
		s.Retyped = append(s.Retyped, is.Sent)
	}
	if was.NotNull && !is.NotNull {
		s.Relaxed = append(s.Relaxed, is.Sent)
	}
}

// holdsRowsOf reports whether the table has the sampled rows of one that has gone: most of that one's columns are
// here by name, with their values. Unrelated tables agree in their ids and flags, so those that vary outside the
// key must outnumber those whose values differ, unless the tables agree in all their columns.
func (l *look) holdsRowsOf(gone *record) bool {
	before, after := gone.Sample, l.record.Sample
	var kept, telling, differing int
	matched := false
	for old, c := range gone.Columns {
		i := l.record.index(c.Local)
		switch {
		case i < 0:
		case sameValues(before, after, old, i):
			kept++
			matched = true
			if !slices.Contains(gone.Key, old) && before.varies(old) {
				telling++
			}
		case mostlySame(before, after, old, i):
			kept++
		default:
			differing++
		}
	}
	if telling > differing {
		return 2*kept > len(gone.Columns)
	}
	return matched && kept == len(gone.Columns) && kept == len(l.record.Columns)
}
