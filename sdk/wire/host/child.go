package host

import (
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"runtime"
	"strconv"
	"sync"

	"github.com/xflow-etl/xflow/sdk/wire"
)

// inherited is all of xflow's environment that a plugin sees.
var inherited = []string{
	"PATH", "HOME", "USER", "LANG", "LC_ALL", "TZ", "TMPDIR", "SSL_CERT_FILE", "SSL_CERT_DIR", "GOCOVERDIR",
	"SYSTEMROOT", "USERPROFILE", "TEMP", "TMP",
}

// A child is a plugin's operating-system process, as a go-plugin runner.
// go-plugin's own would give it xflow's standard input, let it outlive xflow,
// and miss its exit while a grandchild held its output open.
type child struct {
	cmd            *exec.Cmd
	stdout, stderr io.ReadCloser
	exited         chan struct{}

	mu      sync.Mutex
	running bool
	cause   error
}

func newChild(argv []string, hostSocket string, memory *os.File) *child {
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.SysProcAttr = childAttributes()
	cmd.Env = []string{wire.EnvHost + "=" + hostSocket}
	for _, name := range inherited {
		if value, ok := os.LookupEnv(name); ok {
			cmd.Env = append(cmd.Env, name+"="+value)
		}
	}
	if memory != nil {
		cmd.ExtraFiles = []*os.File{memory}
		cmd.Env = append(cmd.Env, wire.EnvMemoryFD+"=3")
	}
	return &child{cmd: cmd, exited: make(chan struct{})}
}

// prepare adds go-plugin's variables, and opens the output pipes.
func (c *child) prepare(env []string) (err error) {
	c.cmd.Env = append(c.cmd.Env, env...)
	if c.stdout, c.cmd.Stdout, err = os.Pipe(); err != nil {
		return err
	}
	c.stderr, c.cmd.Stderr, err = os.Pipe()
	return err
}

func (c *child) Start(context.Context) error {
	started := make(chan error)
	go func() {
		// The parent-death signal follows the thread that started the child.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		defer close(c.exited)

		c.mu.Lock()
		err := c.cause
		if err == nil {
			err = c.cmd.Start()
		}
		c.running = err == nil
		c.mu.Unlock()
		_ = c.cmd.Stdout.(*os.File).Close()
		_ = c.cmd.Stderr.(*os.File).Close()
		started <- err
		if err != nil {
			return
		}
		if err = c.cmd.Wait(); err == nil {
			err = errors.New("exit status 0")
		}
		c.kill(err)
		c.mu.Lock()
		c.running = false
		c.mu.Unlock()
	}()
	return <-started
}

// kill ends the process and all that it started. The first cause is kept.
func (c *child) kill(cause error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.cause == nil {
		c.cause = cause
	}
	if c.running {
		killGroup(c.cmd.Process)
	}
}

// fate says why the process ended.
func (c *child) fate() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.cause
}

func (c *child) Kill(context.Context) error {
	c.kill(errors.New("stopped"))
	return nil
}

func (c *child) Wait(context.Context) error {
	<-c.exited
	return errors.Join(c.stdout.Close(), c.stderr.Close())
}

func (c *child) ID() string {
	if c.cmd.Process == nil {
		return ""
	}
	return strconv.Itoa(c.cmd.Process.Pid)
}

func (c *child) Name() string          { return c.cmd.Path }
func (c *child) Stdout() io.ReadCloser { return c.stdout }
func (c *child) Stderr() io.ReadCloser { return c.stderr }

func (*child) Diagnose(context.Context) string {
	return "A plugin must call sdk.Serve before it prints anything to standard output."
}

func (*child) PluginToHost(network, address string) (string, string, error) {
	return network, address, nil
}

func (*child) HostToPlugin(network, address string) (string, string, error) {
	return network, address, nil
}
