package difftest

import (
	"context"
	"flag"
	"fmt"
	"iter"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/xflow-etl/xflow/internal/rig"
)

var (
	duration = flag.Duration("duration", 0, "how long to start new cases; with none, each pair has one")
	seed     = flag.Uint64("seed", 1, "the seed of the first cases; 0 picks one")
	replay   = flag.String("case", "", "run only these cases, such as mysql-sqlite:42, with commas between")
	pairs    = flag.String("pairs", "", "a regular expression for the pairs to run, such as ^mysql- or [+] for the two-way ones")
	modeName = flag.String("mode", "changes,log", "the capture modes, with commas between; they take turns at each pair")
	with     = flag.String("with", "", "features that every case may use, with commas between")
	without  = flag.String("without", "", "features to leave out, with commas between")
	program  = flag.String("xflow", "", "the absolute path of a program to test, in place of a fresh build")
	shrink   = flag.Duration("shrink", 2*time.Minute, "how long to shrink each failure")
	failures = flag.Int("failures", 3, "stop after this many failures")
	strict   = flag.Bool("strict", false, "also fail on a hold, on rows that stay set aside, and on a doubt with no DDL")
	noGTIDs  = flag.Bool("no-gtids", false, "leave MySQL's GTIDs off")
	workers  = flag.Int("workers", 2, "how many cases run at once")
)

func TestDifferential(t *testing.T) {
	modes := chooseModes(t)
	if *seed == 0 {
		*seed = uint64(time.Now().Unix())
	}
	fmt.Println("seed", *seed)
	lab := newLab(t, *program, modes...)
	lab.Strict = *strict

	next, stop := iter.Pull(cases(t, modes))
	defer stop()
	totals := map[string]Totals{}
	for _, mode := range modes {
		totals[mode.Name] = Totals{}
	}
	failed := 0
	var mu sync.Mutex // guards next, totals and failed
	take := func() (*Case, bool) {
		mu.Lock()
		defer mu.Unlock()
		if failed >= *failures {
			return nil, false
		}
		return next()
	}
	var working sync.WaitGroup
	for range *workers {
		working.Go(func() {
			for c, ok := take(); ok; c, ok = take() {
				result, err := lab.Run(t.Context(), c)
				mu.Lock()
				if err == nil {
					totals[c.Mode()].Add(result)
				}
				if err != nil || result.Failure != nil {
					failed++
				}
				mu.Unlock()
				if err != nil {
					t.Errorf("%s: %v", c, err)
				} else {
					report(t, lab, result)
				}
			}
		})
	}
	working.Wait()
	summarise(t, totals)
}

func summarise(t *testing.T, totals map[string]Totals) {
	maps.DeleteFunc(totals, func(_ string, sums Totals) bool { return len(sums) == 0 })
	if len(totals) == 0 {
		t.Error("no case was run")
	}
	if all := totals[logMode.Name][Pair{}]; fixed() && !t.Failed() && all.announced[Healed] == 0 {
		t.Error("no case was healed")
	}
	for _, mode := range slices.Sorted(maps.Keys(totals)) {
		fmt.Printf("mode %q:\n%s", mode, totals[mode])
		// Features that are forced on may leave no case quiet.
		if err := totals[mode].Check(); err != nil && *with == "" {
			t.Errorf("mode %q: %v", mode, err)
		}
	}
}

func chooseModes(t *testing.T) (modes []Mode) {
	for name := range strings.SplitSeq(*modeName, ",") {
		mode, ok := Modes[name]
		if !ok {
			t.Fatalf("there is no mode %q", name)
		}
		if *noGTIDs {
			mode.Servers = append(slices.Clip(mode.Servers), rig.WithoutGTIDs)
		}
		modes = append(modes, mode)
	}
	return modes
}

func newLab(t *testing.T, program string, modes ...Mode) *Lab {
	dir := t.TempDir()
	// PostgreSQL does not run as root, and must reach its folder.
	for _, path := range []string{filepath.Dir(dir), dir} {
		if err := os.Chmod(path, 0o755); err != nil {
			t.Fatal(err)
		}
	}
	lab, err := NewLab(dir, program, modes...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(lab.Close)
	return lab
}

// cases returns those that the flags choose: each pair in turn for one seed, and then for the next.
func cases(t *testing.T, modes []Mode) iter.Seq[*Case] {
	features := chooseFeatures(t)
	if *replay != "" {
		var named []*Case
		for name := range strings.SplitSeq(*replay, ",") {
			pair, seed := parseCase(t, name)
			mode, ok := ModeFor(modes, pair, seed)
			if !ok {
				t.Fatalf("%s cannot run in the mode %s", pair, *modeName)
			}
			named = append(named, Generate(pair, seed, mode, features))
		}
		return slices.Values(named)
	}
	pattern, err := regexp.Compile(*pairs)
	if err != nil {
		t.Fatal(err)
	}
	chosen := slices.DeleteFunc(Pairs(), func(p Pair) bool {
		_, served := ModeFor(modes, p, *seed)
		return !served || !pattern.MatchString(p.String())
	})
	deadline := time.Now().Add(*duration)
	return func(yield func(*Case) bool) {
		for i := 0; len(chosen) > 0; i++ {
			if *duration == 0 && i == len(chosen) || *duration > 0 && time.Now().After(deadline) {
				return
			}
			pair, seed := chosen[i%len(chosen)], *seed+uint64(i/len(chosen))
			mode, _ := ModeFor(modes, pair, seed)
			if !yield(Generate(pair, seed, mode, forcedIfFixed(pair, mode, features))) {
				return
			}
		}
	}
}

// fixed reports whether the cases are those of a run with no flag to choose them.
func fixed() bool {
	return *duration == 0 && *seed == 1 && *replay+*pairs+*with+*without == "" && *modeName == flag.Lookup("mode").DefValue
}

// forcedIfFixed gives the fixed cases what they are too few to have by chance: PostgreSQL's slot
// is dropped, and MySQL's changes of schema are carried, in each mode.
func forcedIfFixed(pair Pair, mode Mode, features map[Feature]bool) map[Feature]bool {
	switch {
	case !fixed():
	case mode.ReadsLog && pair.Kinds[source] == Postgres:
		return map[Feature]bool{calm: false, lostLogs: true}
	case pair.Kinds[source] == MySQL:
		return map[Feature]bool{calm: false, alterSetting: true, addedColumns: true, renamedColumns: true}
	}
	return features
}

func chooseFeatures(t *testing.T) map[Feature]bool {
	features := map[Feature]bool{}
	choose := func(list string, on bool) {
		for name := range strings.FieldsFuncSeq(list, func(r rune) bool { return r == ',' }) {
			if shares[Feature(name)] == 0 {
				t.Fatalf("there is no feature %q; choose from %s", name, slices.Sorted(maps.Keys(shares)))
			}
			features[Feature(name)] = on
		}
	}
	choose(*with, true)
	choose(*without, false)
	return features
}

func parseCase(t *testing.T, name string) (Pair, uint64) {
	pairName, number, _ := strings.Cut(name, ":")
	seed, err := strconv.ParseUint(number, 10, 64)
	i := slices.IndexFunc(Pairs(), func(p Pair) bool { return p.String() == pairName })
	if err != nil || i < 0 {
		t.Fatalf("%q is not a case such as mysql-sqlite:42", name)
	}
	return Pairs()[i], seed
}

// report shrinks a failure and prints it. A replayed case is printed even if it passes.
func report(t *testing.T, lab *Lab, result *Result) {
	if result.Failure == nil {
		if *replay != "" {
			t.Logf("%s passed:\n%s", result.Case, strings.Join(result.Script, "\n"))
		}
		return
	}
	ctx, cancel := context.WithTimeout(t.Context(), *shrink)
	defer cancel()
	small := Shrink(ctx, lab.Run, result)
	flags := fmt.Sprintf("-case %s -mode %s", result.Case, result.Case.Mode())
	if forced := forcedIfFixed(result.Case.Pair, result.Case.mode, nil); forced != nil {
		var used []string
		for _, feature := range slices.Sorted(maps.Keys(forced)) {
			if forced[feature] {
				used = append(used, string(feature))
			}
		}
		flags += fmt.Sprintf(" -with %s -without %s", strings.Join(used, ","), calm)
	}
	flag.Visit(func(f *flag.Flag) {
		if slices.Contains([]string{"no-gtids", "with", "without", "strict", "xflow"}, f.Name) {
			flags += fmt.Sprintf(" -%s=%s", f.Name, f.Value)
		}
	})
	t.Errorf("%s failed; shrunk from %d statements to %d:\n%s\n%v\nTo replay it: go test ./internal/difftest -run Differential %s",
		result.Case, result.Statements, small.Statements, strings.Join(small.Script, "\n"), small.Failure, flags)
}
