package rig

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

// The broker's one account.
const (
	RabbitUser     = "xflow"
	RabbitPassword = "rig-Pa55word"
)

// debianRabbit holds the real scripts; those on PATH switch to a system user.
const debianRabbit = "/usr/lib/rabbitmq/bin"

// A Rabbit is a private RabbitMQ.
type Rabbit struct {
	// Address is its host and port.
	Address string

	dir, script  string
	env          []string
	epmd, server *daemon
	vhosts       int
	taken        atomic.Int32
}

// StartRabbit starts a broker in dir, with so many virtual hosts to hand out.
// XFLOW_TEST_RABBITMQ may name the folder of another version's programs.
func StartRabbit(dir string, vhosts int) (*Rabbit, error) {
	dirs := []string{debianRabbit}
	if other := os.Getenv("XFLOW_TEST_RABBITMQ"); other != "" {
		dirs = []string{other}
	}
	script, err := program("rabbitmq-server", dirs...)
	if err != nil {
		return nil, err
	}
	epmd, err := program("epmd", filepath.Dir(script))
	if err != nil {
		return nil, err
	}
	ports, err := freePorts(3)
	if err != nil {
		return nil, err
	}
	r := &Rabbit{Address: fmt.Sprintf("127.0.0.1:%d", ports[0]), dir: dir, script: script, vhosts: vhosts}
	r.env = []string{
		"PATH=" + filepath.Dir(script) + ":" + os.Getenv("PATH"), "HOME=" + dir, "LANG=C.UTF-8",
		"ERL_EPMD_ADDRESS=127.0.0.1", "ERL_EPMD_PORT=" + strconv.Itoa(ports[1]),
		"RABBITMQ_NODENAME=rig@localhost", "RABBITMQ_DIST_PORT=" + strconv.Itoa(ports[2]),
		"RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS=-start_epmd false -kernel inet_dist_use_interface {127,0,0,1}",
		"RABBITMQ_CTL_ERL_ARGS=-start_epmd false -kernel inet_dist_use_interface {127,0,0,1}",
		"RABBITMQ_CONF_ENV_FILE=" + r.path("none"), "RABBITMQ_CONFIG_FILE=" + r.path("rabbitmq.conf"),
		"RABBITMQ_ADVANCED_CONFIG_FILE=" + r.path("none.config"), "RABBITMQ_ENABLED_PLUGINS_FILE=" + r.path("plugins"),
		"RABBITMQ_MNESIA_BASE=" + r.path("data"), "RABBITMQ_LOG_BASE=" + r.path("log"), "RABBITMQ_LOGS=-",
	}
	if err := r.configure(); err != nil {
		return nil, err
	}
	if r.epmd, err = startDaemon(r.path("output"), r.env, epmd); err == nil {
		err = r.Start()
	}
	if err != nil {
		r.Close()
		return nil, err
	}
	return r, nil
}

func (r *Rabbit) path(name string) string { return filepath.Join(r.dir, name) }

func (r *Rabbit) configure() error {
	type object = map[string]string
	definitions := map[string][]object{"users": {{"name": RabbitUser, "password": RabbitPassword, "tags": ""}}}
	for i := range r.vhosts {
		name := vhost(i)
		definitions["vhosts"] = append(definitions["vhosts"], object{"name": name})
		definitions["permissions"] = append(definitions["permissions"],
			object{"user": RabbitUser, "vhost": name, "configure": ".*", "write": ".*", "read": ".*"})
	}
	text, err := json.Marshal(definitions)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(r.dir, 0o700); err != nil {
		return err
	}
	for name, content := range map[string]string{
		"definitions.json": string(text),
		"plugins":          "[].",
		"rabbitmq.conf":    fmt.Sprintf("listeners.tcp.1 = %s\nload_definitions = %s\n", r.Address, r.path("definitions.json")),
	} {
		if err := os.WriteFile(r.path(name), []byte(content), 0o600); err != nil {
			return err
		}
	}
	return nil
}

func vhost(i int) string { return "v" + strconv.Itoa(i) }

func (r *Rabbit) url(i int) string {
	return fmt.Sprintf("amqp://%s:%s@%s/%s", RabbitUser, RabbitPassword, r.Address, vhost(i))
}

// URL hands out a virtual host that nothing else uses.
func (r *Rabbit) URL() string {
	i := int(r.taken.Add(1)) - 1
	if i >= r.vhosts {
		panic("rig: no virtual host is left; start the broker with more")
	}
	return r.url(i)
}

// Start starts the broker again after Kill, and waits until it serves.
func (r *Rabbit) Start() (err error) {
	if r.server, err = startDaemon(r.path("output"), r.env, r.script); err != nil {
		return err
	}
	up := Eventually(2*time.Minute, func() bool {
		conn, err := amqp.Dial(r.url(r.vhosts - 1))
		if err != nil {
			time.Sleep(100 * time.Millisecond)
			return false
		}
		return conn.Close() == nil
	})
	if !up {
		output, _ := os.ReadFile(r.path("output"))
		return fmt.Errorf("RabbitMQ did not start:\n%s", output[max(0, len(output)-4000):])
	}
	return nil
}

// Kill ends the broker as a crash would.
func (r *Rabbit) Kill() {
	r.server.kill()
	r.server = nil
}

// Control runs rabbitmqctl.
func (r *Rabbit) Control(args ...string) (string, error) {
	cmd := exec.Command(filepath.Join(filepath.Dir(r.script), "rabbitmqctl"), append([]string{"-q"}, args...)...)
	cmd.Env = r.env
	out, err := cmd.CombinedOutput()
	if err != nil {
		err = fmt.Errorf("rabbitmqctl %s: %w\n%s", strings.Join(args, " "), err, out)
	}
	return string(out), err
}

// Close ends the broker for good.
func (r *Rabbit) Close() {
	r.Kill()
	r.epmd.kill()
}
