package rig

import (
	"bytes"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
)

// A Process is a running program whose output is kept.
type Process struct {
	cmd *exec.Cmd
	// Exited is closed when it has ended.
	Exited chan struct{}

	mu     sync.Mutex
	output bytes.Buffer
}

// Start runs a program in dir, with env added to this one's environment.
func Start(dir string, env []string, argv ...string) (*Process, error) {
	p := &Process{cmd: exec.Command(argv[0], argv[1:]...), Exited: make(chan struct{})}
	p.cmd.Dir, p.cmd.Env, p.cmd.Stdout, p.cmd.Stderr = dir, append(os.Environ(), env...), p, p
	p.cmd.SysProcAttr = diesWithParent()
	if err := p.cmd.Start(); err != nil {
		return nil, err
	}
	go func() {
		_ = p.cmd.Wait()
		close(p.Exited)
	}()
	return p, nil
}

func (p *Process) Write(data []byte) (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.output.Write(data)
}

// Output returns what it has printed so far.
func (p *Process) Output() string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.output.String()
}

// Signal signals the process, if it still runs.
func (p *Process) Signal(s os.Signal) { _ = p.cmd.Process.Signal(s) }

// Wait returns its exit status, which is -1 after a signal.
func (p *Process) Wait() int {
	<-p.Exited
	return p.cmd.ProcessState.ExitCode()
}

// Kill is kill -9.
func (p *Process) Kill() {
	p.Signal(os.Kill)
	p.Wait()
}

// Stop asks it to end, and returns its exit status.
func (p *Process) Stop() int {
	p.Signal(syscall.SIGTERM)
	return p.Wait()
}

// Children maps the ID of each child process to its command line. It needs /proc.
func (p *Process) Children() map[int]string {
	children := map[int]string{}
	lists, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/children", p.cmd.Process.Pid))
	for _, list := range lists {
		text, _ := os.ReadFile(list)
		for id := range strings.FieldsSeq(string(text)) {
			pid, _ := strconv.Atoi(id)
			if args, _ := os.ReadFile("/proc/" + id + "/cmdline"); len(args) > 0 {
				children[pid] = strings.TrimSpace(strings.ReplaceAll(string(args), "\x00", " "))
			}
		}
	}
	return children
}

// Memory returns the proportional set size of the process and its children, in
// bytes. It needs /proc.
func (p *Process) Memory() int64 {
	total := pss(p.cmd.Process.Pid)
	for pid, command := range p.Children() {
		// Until a child has started its own program, it shows all its parent's memory.
		if command != strings.Join(p.cmd.Args, " ") {
			total += pss(pid)
		}
	}
	return total
}

// Descriptors counts the open files of the process and its children. It needs /proc.
func (p *Process) Descriptors() (total int) {
	for _, pid := range append(slices.Collect(maps.Keys(p.Children())), p.ID()) {
		open, _ := os.ReadDir(fmt.Sprintf("/proc/%d/fd", pid))
		total += len(open)
	}
	return total
}

// ID returns the process ID.
func (p *Process) ID() int { return p.cmd.Process.Pid }

// Running reports whether it has yet to end.
func (p *Process) Running() bool {
	select {
	case <-p.Exited:
		return false
	default:
		return true
	}
}

func pss(pid int) int64 {
	text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/smaps_rollup", pid))
	_, rest, _ := strings.Cut(string(text), "\nPss:")
	var kib int64
	_, _ = fmt.Sscan(rest, &kib)
	return kib << 10
}
