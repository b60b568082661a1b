package walkthrough

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strconv"
	"strings"

	"github.com/creack/pty"
)

// separator stands on both sides of the exit status that follows each command's output.
const separator = '\x1e'

// A shell is one bash whose output goes to a terminal, so that programs print what a person sees.
type shell struct {
	process  *exec.Cmd
	input    io.WriteCloser
	terminal *os.File
	screen   *bufio.Reader
}

// startShell starts bash in dir. When ctx ends, so do the shell and all that it has started.
func startShell(ctx context.Context, dir string, env []string) (*shell, error) {
	terminal, device, err := pty.Open()
	if err != nil {
		return nil, err
	}
	defer device.Close()
	s := &shell{process: exec.CommandContext(ctx, "bash", "--norc"), terminal: terminal, screen: bufio.NewReader(terminal)}
	s.process.Dir = dir
	s.process.Env = env
	s.process.Stdout = device
	s.process.Stderr = device
	leadGroup(s.process)
	s.input, err = s.process.StdinPipe()
	if err == nil {
		err = pty.Setsize(terminal, &pty.Winsize{Rows: 200, Cols: 250})
	}
	if err == nil {
		err = s.process.Start()
	}
	if err != nil {
		return nil, errors.Join(err, terminal.Close())
	}
	// The shell's input ends when this process does, however it does, and its group must not outlive that.
	fmt.Fprintln(s.input, `trap 'kill -KILL -- -$$' EXIT`)
	return s, nil
}

// run types a command, and returns what it left on the screen and its exit status. $? keeps that status for the next.
func (s *shell) run(command string) (output []string, status int, err error) {
	fmt.Fprintf(s.input, "{ %s\n} </dev/null; last_status=$?; printf '%c%%d%c' $last_status; (exit $last_status)\n", command, separator, separator)
	raw, err := s.screen.ReadString(separator)
	if err != nil {
		return nil, 0, fmt.Errorf("it did not finish, having printed:\n%s", strings.Join(onScreen(raw), "\n"))
	}
	digits, err := s.screen.ReadString(separator)
	if err != nil {
		return nil, 0, err
	}
	status, err = strconv.Atoi(digits[:len(digits)-1])
	return onScreen(raw[:len(raw)-1]), status, err
}

// close ends the shell, and whatever it still has in the background.
func (s *shell) close() {
	_ = s.input.Close()
	_ = s.process.Wait()
	_ = s.terminal.Close()
}
