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
)

var (
	duration = flag.Duration("duration", 0, "how long to start new cases; with none, each pair has one")
	seed     = flag.Uint64("seed", 1, "the seed of the first cases; 0 picks one")
	replay   = flag.String("case", "", "run only these cases, such as mysql-sqlite:42, with commas between")
	pairs    = flag.String("pairs", "", "a regular expression for the pairs to run, such as ^mysql- or [+] for the two-way ones")
	modeName = flag.String("mode", "changes", "the capture mode")
	with     = flag.String("with", "", "features that every case may use, with commas between")
	without  = flag.String("without", "", "features to leave out, with commas between")
	program  = flag.String("xflow", "", "the absolute path of a program to test, in place of a fresh build")
	shrink   = flag.Duration("shrink", 2*time.Minute, "how long to shrink each failure")
	failures = flag.Int("failures", 3, "stop after this many failures")
	strict   = flag.Bool("strict", false, "also fail on a hold, on rows that stay set aside, and on a doubt with no DDL")
	workers  = flag.Int("workers", 2, "how many cases run at once")
)

func TestDifferential(t *testing.T) {
	mode, ok := Modes[*modeName]
	if !ok {
		t.Fatalf("there is no mode %q", *modeName)
	}
	if *seed == 0 {
		*seed = uint64(time.Now().Unix())
	}
	fmt.Println("seed", *seed)
	lab := newLab(t, *program, mode)
	lab.Strict = *strict

	next, stop := iter.Pull(cases(t, mode))
	defer stop()
	totals := Totals{}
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
					totals.Add(result)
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
	fmt.Print(totals)
	if len(totals) == 0 {
		t.Error("no case was run")
	}
}

func newLab(t *testing.T, program string, mode Mode) *Lab {
	dir := t.TempDir()
	// PostgreSQL does not run as root, and must reach its folder.
	for _, path := range []string{filepath.Dir(dir), dir} {
		if err := os.Chmod(path, 0o755); err != nil {
			t.Fatal(err)
		}
	}
	lab, err := NewLab(dir, program, mode)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(lab.Close)
	return lab
}

// cases returns those that the flags choose: each pair in turn for one seed, and then for the next.
func cases(t *testing.T, mode Mode) iter.Seq[*Case] {
	features := chooseFeatures(t)
	if *replay != "" {
		var named []*Case
		for name := range strings.SplitSeq(*replay, ",") {
			pair, seed := parseCase(t, name)
			named = append(named, Generate(pair, seed, mode, features))
		}
		return slices.Values(named)
	}
	pattern, err := regexp.Compile(*pairs)
	if err != nil {
		t.Fatal(err)
	}
	chosen := slices.DeleteFunc(Pairs(), func(p Pair) bool { return !pattern.MatchString(p.String()) })
	deadline := time.Now().Add(*duration)
	return func(yield func(*Case) bool) {
		for i := 0; len(chosen) > 0; i++ {
			if *duration == 0 && i == len(chosen) || *duration > 0 && time.Now().After(deadline) {
				return
			}
			if !yield(Generate(chosen[i%len(chosen)], *seed+uint64(i/len(chosen)), mode, features)) {
				return
			}
		}
	}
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
	flags := "-case " + result.Case.String()
	flag.Visit(func(f *flag.Flag) {
		if slices.Contains([]string{"mode", "with", "without", "strict", "xflow"}, f.Name) {
			flags += fmt.Sprintf(" -%s=%s", f.Name, f.Value)
		}
	})
	t.Errorf("%s failed; shrunk from %d statements to %d:\n%s\n%v\nTo replay it: go test ./internal/difftest -run Differential %s",
		result.Case, result.Statements, small.Statements, strings.Join(small.Script, "\n"), small.Failure, flags)
}
