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

// The account that may do anything, on every virtual host.
const (
	RabbitUser     = "xflow"
	RabbitPassword = "rig-Pa55word"
)

// debianRabbit holds the real scripts; those on PATH switch to a system user.
const debianRabbit = "/usr/lib/rabbitmq/bin"

// A Rabbit is a private RabbitMQ.
type Rabbit struct {
	// Address is its host and port. TLSAddress admits only clients with a
	// certificate from Authority.
	Address, TLSAddress string
	Authority           *Authority

	dir, script, name string
	env               []string
	epmd, server      *daemon
	vhosts            int
	taken             atomic.Int32
}

// StartRabbit starts a broker in dir, with so many virtual hosts ready to hand
// out. settings are more lines for rabbitmq.conf. XFLOW_TEST_RABBITMQ may name
// the folder of another version's programs.
func StartRabbit(dir string, vhosts int, settings ...string) (*Rabbit, error) {
	members, err := StartCluster(dir, 1, vhosts, settings...)
	if err != nil {
		return nil, err
	}
	return members[0], nil
}

func rabbitPrograms() (script, epmd string, err error) {
	dirs := []string{debianRabbit}
	if other := os.Getenv("XFLOW_TEST_RABBITMQ"); other != "" {
		if _, err := os.Stat(filepath.Join(other, "rabbitmq-server")); err != nil {
			return "", "", fmt.Errorf("XFLOW_TEST_RABBITMQ: %w", err)
		}
		dirs = []string{other}
	}
	if script, err = program("rabbitmq-server", dirs...); err == nil {
		epmd, err = program("epmd", filepath.Dir(script))
	}
	return script, epmd, err
}

// newRabbit lays out a broker. Those with the same home and epmd can form a cluster.
func newRabbit(home, script string, epmdPort, number, vhosts int) (*Rabbit, error) {
	ports, err := freePorts(3)
	if err != nil {
		return nil, err
	}
	r := &Rabbit{
		Address: loopback(ports[0]), TLSAddress: loopback(ports[1]), dir: filepath.Join(home, strconv.Itoa(number)),
		script: script, name: fmt.Sprintf("rig%d@localhost", number), vhosts: vhosts,
	}
	r.env = []string{
		"PATH=" + filepath.Dir(script) + ":" + os.Getenv("PATH"), "HOME=" + home, "LANG=C.UTF-8",
		"ERL_EPMD_ADDRESS=127.0.0.1", "ERL_EPMD_PORT=" + strconv.Itoa(epmdPort),
		"RABBITMQ_NODENAME=" + r.name, "RABBITMQ_DIST_PORT=" + strconv.Itoa(ports[2]),
		"RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS=-start_epmd false -kernel inet_dist_use_interface {127,0,0,1}",
		"RABBITMQ_CTL_ERL_ARGS=-start_epmd false -kernel inet_dist_use_interface {127,0,0,1}",
		"RABBITMQ_CONF_ENV_FILE=" + r.path("none"), "RABBITMQ_CONFIG_FILE=" + r.path("rabbitmq.conf"),
		"RABBITMQ_ADVANCED_CONFIG_FILE=" + r.path("none.config"), "RABBITMQ_ENABLED_PLUGINS_FILE=" + r.path("plugins"),
		"RABBITMQ_MNESIA_BASE=" + r.path("data"), "RABBITMQ_LOG_BASE=" + r.path("log"), "RABBITMQ_LOGS=-",
	}
	return r, os.MkdirAll(r.dir, 0o700)
}

func (r *Rabbit) path(name string) string { return filepath.Join(r.dir, name) }

func (r *Rabbit) configure(settings []string) error {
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
	cert, key, err := r.Authority.Issue(r.name)
	if err != nil {
		return err
	}
	settings = append([]string{
		"listeners.tcp.1 = " + r.Address, "load_definitions = " + r.path("definitions.json"),
		"listeners.ssl.1 = " + r.TLSAddress, "ssl_options.cacertfile = " + r.Authority.File,
		"ssl_options.certfile = " + cert, "ssl_options.keyfile = " + key,
		"ssl_options.verify = verify_peer", "ssl_options.fail_if_no_peer_cert = true",
		"auth_mechanisms.1 = PLAIN", "auth_mechanisms.2 = EXTERNAL", "ssl_cert_login_from = common_name",
	}, settings...)
	for name, content := range map[string]string{
		"definitions.json": string(text),
		"plugins":          "[rabbitmq_auth_mechanism_ssl].",
		"rabbitmq.conf":    strings.Join(settings, "\n") + "\n",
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

// URL hands out a virtual host that nothing else uses. Once those that were
// ready are gone it makes one, which is slower and does not outlast Wipe.
func (r *Rabbit) URL() string {
	i := int(r.taken.Add(1)) - 1
	if i >= r.vhosts {
		if _, err := r.Control("eval", fmt.Sprintf(`ok = rabbit_vhost:add(<<%q>>, <<"rig">>), %s.`, vhost(i), Account{RabbitUser, ".*", ".*", ".*"}.grant(vhost(i)))); err != nil {
			panic(err)
		}
	}
	return r.url(i)
}

// An Account is a user whose password is [RabbitPassword], with the patterns of what it may do.
type Account struct {
	Name, Configure, Write, Read string
}

func (a Account) grant(vhost string) string {
	return fmt.Sprintf(`ok = rabbit_auth_backend_internal:set_permissions(<<%q>>, <<%q>>, <<%q>>, <<%q>>, <<%q>>, <<"rig">>)`,
		a.Name, vhost, a.Configure, a.Write, a.Read)
}

// Admit makes the accounts that are missing, and gives them their rights on a virtual host.
func (r *Rabbit) Admit(vhost string, accounts ...Account) error {
	var steps []string
	for _, a := range accounts {
		steps = append(steps, fmt.Sprintf(`catch rabbit_auth_backend_internal:add_user(<<%q>>, <<%q>>, <<"rig">>)`, a.Name, RabbitPassword), a.grant(vhost))
	}
	_, err := r.Control("eval", strings.Join(steps, ", ")+".")
	return err
}

// Start starts the broker again after Kill, and waits until it serves.
func (r *Rabbit) Start() (err error) {
	_ = os.Truncate(r.path("output"), 0)
	if r.server, err = startDaemonIn(ownSession(), r.path("output"), r.env, r.script); err != nil {
		return err
	}
	var output []byte
	// It takes ten seconds on an idle machine, and minutes on a crowded one that gives it no share of its own.
	Eventually(6*time.Minute, func() bool {
		var conn *amqp.Connection
		if conn, err = amqp.Dial(r.url(r.vhosts - 1)); err == nil {
			return conn.Close() == nil
		}
		time.Sleep(100 * time.Millisecond)
		output, _ = os.ReadFile(r.path("output"))
		return strings.Contains(string(output), "BOOT FAILED")
	})
	if err != nil {
		return fmt.Errorf("RabbitMQ did not start:\n%s", output[max(0, len(output)-4000):])
	}
	return nil
}

// Kill ends the broker as a crash would.
func (r *Rabbit) Kill() {
	r.server.kill()
	r.server = nil
	awaitClosed(r.Address)
}

// Wipe kills the broker and deletes its data. Start then brings back only its
// first account and virtual hosts.
func (r *Rabbit) Wipe() error {
	r.Kill()
	return os.RemoveAll(r.path("data"))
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
