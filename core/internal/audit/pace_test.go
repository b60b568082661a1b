package audit_test

import (
	"os"
	"regexp"
	"testing"
	"time"

	"github.com/xflow-etl/xflow/sdk"
)

// A crowded machine only lengthens the pause, so this cannot fail for that.
func TestWorkThatIsAlwaysDueRestsBetweenPasses(t *testing.T) {
	for name, c := range map[string]struct {
		hcl  string
		asks []sdk.Doubt
		// times is the least pause, in lengths of the first pass. It allows for the log's rounding.
		times int64
	}{
		"an audit":  {hcl: audited(`every = "1ms"`), times: 8},
		"a healing": {hcl: files, asks: []sdk.Doubt{{}}, times: 3},
	} {
		t.Run(name, func(t *testing.T) {
			w := newSmallWorld(t, c.hcl)
			w.ask(".nag", c.asks...)
			start := time.Now()
			w.start("a", "b")
			ended := regexp.MustCompile(name + ` has ended.* took=(\S+)`)
			w.Await("two passes", func() bool { return len(ended.FindAllString(w.Logged(), 2)) == 2 })
			elapsed := time.Since(start)
			took, err := time.ParseDuration(ended.FindStringSubmatch(w.Logged())[1])
			w.Check(err)
			if int64(elapsed) < c.times*int64(took) {
				t.Errorf("the first pass took %s, and the second had ended after %s", took, elapsed)
			}
		})
	}
}

// The rests are multiples of the time that a pass reports. A crowded machine only lengthens that.
func TestReadsThatAPassAsksForCountAsItsWork(t *testing.T) {
	w := newWorld(t, onlyToB(audited(`every = "1h"`)))
	w.Check(os.WriteFile(w.Path("a.db.slow"), nil, 0o600))
	logged := w.once("a", "b")
	took, err := time.ParseDuration(regexp.MustCompile(`an audit has ended.* took=(\S+)`).FindStringSubmatch(logged)[1])
	w.Check(err)
	if took < 3*slowRead {
		t.Errorf("an audit of three tables took %s, though each read takes %s", took, slowRead)
	}
}
