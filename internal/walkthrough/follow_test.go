//go:build unix

package walkthrough

import (
	"context"
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"
)

// follow takes a page in which an apostrophe stands for a backquote.
func follow(t *testing.T, page string, r Reader) (string, error) {
	r.Dir = t.TempDir()
	r.Env = []string{"PATH=" + os.Getenv("PATH")}
	followed, err := Follow(t.Context(), strings.ReplaceAll(page, "'", "`"), r)
	return strings.ReplaceAll(followed, "`", "'"), err
}

func console(lines ...string) string { return "'''console\n" + strings.Join(lines, "\n") + "\n'''\n" }

const writesFile = "Write 'a.txt':\n\n'''text\none\n\ntwo\n'''\n"

func TestTruePagesPass(t *testing.T) {
	for name, page := range map[string]string{
		"a file":            writesFile + console("$ cat a.txt", "one", "", "two"),
		"a diff":            writesFile + "Change 'a.txt':\n'''diff\n one\n\n-two\n+three\n'''\n" + console("$ tail -1 a.txt", "three"),
		"one shell":         console("$ mkdir b; cd b; c=d") + console(`$ echo $c \`, "    $PWD", "d /home/you/demo/b"),
		"a status":          console("$ (exit 3)", "$ echo $?", "3"),
		"a terminal":        console("$ test -t 1 && test -t 2 && echo yes >&2", "yes"),
		"an erased footer":  console(`$ printf "a\nb\nc\n\033[2A\033[J\033[2md\033[0m\n"`, "a", "d"),
		"what varies":       console("$ echo 2026-01-05 08:30:00 1m2.5s 31 B xfpub1abc", "2027-02-06 09:00:01   4ms 1.2 kB xfpub1…"),
		"a repeated one":    console("$ echo >> n; wc -l < n # in a moment", "3"),
		"a service command": "'''sh\nsudo systemctl reload xflow\n'''\n" + console("$ true"),
	} {
		if followed, err := follow(t, page, Reader{Timeout: time.Minute}); err != nil || followed != page {
			t.Errorf("%s: %v\n%s", name, err, followed)
		}
	}
}

func TestFalsePagesFail(t *testing.T) {
	for _, c := range []struct{ page, want string }{
		{console("$ true", "$ echo 2 rows", "3 rows"), "line 3: $ echo 2 rows\nit printed:\n2 rows\n\nbut the page shows:\n3 rows"},
		{console("$ echo a; echo b", "a"), "but the page shows"},
		{console("$ echo a", "a", "b"), "but the page shows"},
		{console("$ echo a; echo b", "b", "a"), "but the page shows"},
		{console("$ echo warning >&2"), "but the page shows"},
		{console("$ echo 2026-01-05 7.10", "2026-01-06 7.10"), "but the page shows"},
		{console("$ echo 2026-01-05 7.10", "2026-01-05 7.1"), "but the page shows"},
		{console("$ echo a # in a moment", "b"), "but the page shows"},
		{console("$ (exit 3)"), "it exited with 3, which the page does not show"},
		{console("$ (exit 3)", "$ echo $?", "1"), "it printed:\n3"},
		{console("$ exit"), "it did not finish"},
		{console("a", "$ true"), "line 2: output with no command"},
		{"'''sh\nxflow run\n'''\n", "line 2: this command can be run"},
		{"Some code:\n'''hcl\n'''\n", "line 2: the line above this block must end with its file's name"},
		{"- a list\n  '''console\n  $ false\n'''\n", "line 2: a block must open and close"},
		{"'''console\n$ true\n", "line 1: a block must open and close"},
		{writesFile + "Change 'a.txt':\n'''diff\n-wo\n'''\n" + console("$ true"), "are there 0 times"},
		{writesFile, "the page has no commands"},
	} {
		if _, err := follow(t, c.page, Reader{}); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("got %v, want %q, for:\n%s", err, c.want, c.page)
		}
	}
}

func TestUpdateChangesOnlyWhatDiffers(t *testing.T) {
	got, err := follow(t, console("$ echo a; echo b", "$ echo 1s", "2s", "$ true", "c")+"The end.\n", Reader{Update: true})
	if want := console("$ echo a; echo b", "a", "b", "$ echo 1s", "2s", "$ true") + "The end.\n"; err != nil || got != want {
		t.Errorf("%v\n%s", err, got)
	}
}

// Each page leaves a process that holds a FIFO open, so reading that to its end returns only once the process has gone.
func TestNothingIsLeftRunning(t *testing.T) {
	for name, last := range map[string]string{"finished": "$ true", "failed": "$ false", "cancelled": "$ sleep 1000"} {
		t.Run(name, func(t *testing.T) {
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			r := Reader{Dir: t.TempDir(), Env: []string{"PATH=" + os.Getenv("PATH")}}
			fifo := filepath.Join(r.Dir, "fifo")
			if err := syscall.Mkfifo(fifo, 0o600); err != nil {
				t.Fatal(err)
			}
			ended := make(chan error)
			go func() {
				_, err := Follow(ctx, strings.ReplaceAll(console("$ exec 3>fifo; sleep 1000 &", last), "'", "`"), r)
				ended <- err
			}()
			held, err := os.Open(fifo)
			if err != nil {
				t.Fatal(err)
			}
			defer held.Close()
			if name == "cancelled" {
				cancel()
			}
			if _, err := io.ReadAll(held); err != nil {
				t.Error(err)
			}
			if err := <-ended; (err == nil) != (name == "finished") {
				t.Errorf("got %v", err)
			}
		})
	}
}
