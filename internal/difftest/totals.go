package difftest

import (
	"fmt"
	"strings"
	"text/tabwriter"
)

// Totals sums up results by pair.
type Totals map[Pair]*total

type total struct {
	cases, statements int
	// quiet counts the cases that passed with no announcement.
	quiet, failed int
	announced     map[Announcement]int
}

// Add counts a result.
func (t Totals) Add(r *Result) {
	// The zero pair stands for all.
	for _, pair := range []Pair{r.Case.Pair, {}} {
		if t[pair] == nil {
			t[pair] = &total{announced: map[Announcement]int{}}
		}
		sum := t[pair]
		sum.cases++
		sum.statements += r.Statements
		for a := range r.Announced {
			sum.announced[a]++
		}
		if r.Failure != nil {
			sum.failed++
		} else if len(r.Announced) == 0 {
			sum.quiet++
		}
	}
}

// Check returns an error if so few cases were quiet that announcements, and not
// capture, may be what made the rest pass. It cannot tell that from a few cases.
func (t Totals) Check() error {
	const fewest, oneIn = 50, 20
	if all := t[Pair{}]; all != nil && all.cases >= fewest && all.quiet*oneIn < all.cases {
		return fmt.Errorf("only %d of %d cases ended equal with no announcement", all.quiet, all.cases)
	}
	return nil
}

// String gives a table. A case counts under each announcement that it had.
func (t Totals) String() string {
	var text strings.Builder
	w := tabwriter.NewWriter(&text, 0, 0, 2, ' ', tabwriter.AlignRight)
	fmt.Fprintln(w, "pair\tcases\tstatements\tquiet\thealed\taside\tdoubt\twarning\thold\tfailed\t")
	line := func(name string, sum *total) {
		if sum != nil {
			fmt.Fprintf(w, "%s\t%d\t%d\t%d\t%d\t%d\t%d\t%d\t%d\t%d\t\n", name, sum.cases, sum.statements, sum.quiet, sum.announced[Healed],
				sum.announced[SetAside], sum.announced[Doubted], sum.announced[Warned], sum.announced[Held], sum.failed)
		}
	}
	for _, pair := range Pairs() {
		line(pair.String(), t[pair])
	}
	line("all", t[Pair{}])
	_ = w.Flush()
	return text.String()
}
