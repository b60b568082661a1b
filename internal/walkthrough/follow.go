package walkthrough

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

const (
	showsStatus = "echo $?"
	repeated    = "# in a moment"
	// shownDir stands on a page for the folder that the reader starts in.
	shownDir = "/home/you/demo"
)

// A Reader is the surroundings in which a page is followed.
type Reader struct {
	// Dir is the empty folder to start in. The page's files are relative to it.
	Dir string
	// Env is the shell's whole environment.
	Env []string
	// Timeout bounds the repeating of a command.
	Timeout time.Duration
	// Update takes output that differs as right, and puts it on the page.
	Update bool
}

// Follow does all that a page says, and stops with an error at the first thing
// that is not as the page shows it. It returns the page, changed only by
// [Reader.Update]. Nothing that it started is left running.
func Follow(ctx context.Context, page string, r Reader) (string, error) {
	lines := strings.Split(page, "\n")
	steps, err := parse(lines)
	if err != nil {
		return "", err
	}
	if !slices.ContainsFunc(steps, func(s step) bool { return s.file == "" }) {
		return "", errors.New("the page has no commands")
	}
	sh, err := startShell(ctx, r.Dir, r.Env)
	if err != nil {
		return "", err
	}
	defer sh.close()
	added := 0
	for i, s := range steps {
		if s.file != "" {
			if err := r.write(s); err != nil {
				return "", fmt.Errorf("line %d: %s: %w", s.line, s.file, err)
			}
			continue
		}
		mayFail := i+1 < len(steps) && steps[i+1].text == showsStatus
		output, err := r.command(sh, s, mayFail)
		if err != nil {
			return "", fmt.Errorf("line %d: $ %s\n%w", s.line, s.text, err)
		}
		start := s.outputLine - 1 + added
		lines = slices.Replace(lines, start, start+len(s.output), output...)
		added += len(output) - len(s.output)
	}
	return strings.Join(lines, "\n"), nil
}

// command runs a step, and returns the output that the page should show.
func (r Reader) command(sh *shell, s step, mayFail bool) ([]string, error) {
	deadline := time.Now().Add(r.Timeout)
	for {
		output, status, err := sh.run(s.text)
		if err != nil {
			return nil, err
		}
		for i := range output {
			output[i] = strings.ReplaceAll(output[i], r.Dir, shownDir)
		}
		failed := status != 0 && !mayFail
		switch {
		case !failed && sameOutput(output, s.output):
			return s.output, nil
		case strings.HasSuffix(s.text, repeated) && time.Now().Before(deadline):
			time.Sleep(100 * time.Millisecond)
		case failed:
			return nil, fmt.Errorf("it exited with %d, which the page does not show, and printed:\n%s", status, strings.Join(output, "\n"))
		case r.Update:
			return output, nil
		default:
			return nil, fmt.Errorf("it printed:\n%s\n\nbut the page shows:\n%s", strings.Join(output, "\n"), strings.Join(s.output, "\n"))
		}
	}
}

// write makes or changes a step's file.
func (r Reader) write(s step) error {
	path := filepath.Join(r.Dir, s.file)
	content := s.text
	if s.isDiff {
		before, err := os.ReadFile(path)
		if err != nil {
			return err
		}
		if content, err = patch(string(before), s.text); err != nil {
			return err
		}
	}
	return os.WriteFile(path, []byte(content), 0o644)
}

// patch applies one run of lines that start with "-", "+" or a space.
func patch(content, diff string) (string, error) {
	before := "\n"
	after := "\n"
	for line := range strings.Lines(diff) {
		switch line[0] {
		case '-':
			before += line[1:]
		case '+':
			after += line[1:]
		default:
			before += strings.TrimPrefix(line, " ")
			after += strings.TrimPrefix(line, " ")
		}
	}
	content = "\n" + content
	if n := strings.Count(content, before); n != 1 {
		return "", fmt.Errorf("the lines to change must be in the file once, and are there %d times", n)
	}
	return strings.Replace(content, before, after, 1)[1:], nil
}
