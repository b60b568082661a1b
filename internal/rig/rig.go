// Package rig starts private servers and xflow processes for the tests and the
// benchmarks. Everything listens on loopback, and ends with the program that
// started it.
package rig

import (
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"
)

const module = "github.com/xflow-etl/xflow/"

// Build compiles a package of this module, such as "cmd/xflow", into the file out.
func Build(pkg, out string) error {
	cmd := exec.Command("go", "build", "-o", out, module+pkg)
	cmd.Env = append(os.Environ(), "CGO_ENABLED=0")
	if race {
		cmd = exec.Command("go", "build", "-race", "-o", out, module+pkg)
	}
	if text, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("build %s: %w\n%s", pkg, err, text)
	}
	return nil
}

// freePorts returns distinct loopback ports that nothing listens on. They lie
// below those that the system hands out, so that no connection takes one while
// its server restarts.
func freePorts(n int) (ports []int, err error) {
	const lowest, count = 10_000, 22_000
	for tries := 1; len(ports) < n; tries++ {
		port := lowest + rand.IntN(count)
		l, err := net.Listen("tcp", loopback(port))
		if err == nil {
			defer l.Close()
			ports = append(ports, port)
		} else if tries > 100+n {
			return nil, err
		}
	}
	return ports, nil
}

func loopback(port int) string { return fmt.Sprintf("127.0.0.1:%d", port) }

// Eventually polls until ok is true, and reports false if limit passes first.
func Eventually(limit time.Duration, ok func() bool) bool {
	for deadline := time.Now().Add(limit); !ok(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			return false
		}
	}
	return true
}

// awaitClosed waits until a killed server has let go of its address, and so of its files.
func awaitClosed(address string) {
	Eventually(time.Minute, func() bool {
		l, err := net.Listen("tcp", address)
		return err == nil && l.Close() == nil
	})
}

// program finds a server program: on PATH, unless it is in one of dirs.
func program(name string, dirs ...string) (string, error) {
	for _, dir := range dirs {
		if path, err := exec.LookPath(filepath.Join(dir, name)); err == nil {
			return path, nil
		}
	}
	path, err := exec.LookPath(name)
	if err != nil {
		return "", fmt.Errorf("%s is not installed; run scripts/install-servers", name)
	}
	return path, nil
}

// A daemon is a process group that is killed when its lifeline closes, as it
// does even if this program is killed.
type daemon struct {
	cmd      *exec.Cmd
	lifeline io.Closer
}

func startDaemon(logFile string, env []string, argv ...string) (*daemon, error) {
	return startDaemonIn(ownGroup(), logFile, env, argv...)
}

func startDaemonIn(group *syscall.SysProcAttr, logFile string, env []string, argv ...string) (*daemon, error) {
	log, err := os.OpenFile(logFile, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o644)
	if err != nil {
		return nil, err
	}
	defer log.Close()
	d := &daemon{cmd: exec.Command("sh", append([]string{"-c", `"$@" </dev/null & read -r _; kill -9 -$$`, "sh"}, argv...)...)}
	d.cmd.Env, d.cmd.SysProcAttr = env, group
	d.cmd.Stdout, d.cmd.Stderr = log, log
	if d.lifeline, err = d.cmd.StdinPipe(); err != nil {
		return nil, err
	}
	return d, d.cmd.Start()
}

func (d *daemon) kill() {
	if d != nil {
		_ = d.lifeline.Close()
		_ = d.cmd.Wait()
	}
}
