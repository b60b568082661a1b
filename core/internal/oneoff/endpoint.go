package oneoff

import (
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/xflow-etl/xflow/core/internal/hcltext"
)

// An endpoint is a SOURCE or a TARGET.
type endpoint struct {
	// plugin is the code of its extract or load block.
	plugin string
	// path is absolute, and empty for a server.
	path string
	// info is nil if nothing has that path. It is of what a link leads to.
	info fs.FileInfo
	// slash is set if the path was written as a folder's.
	slash bool

	// url is a secret, and public is the same with no password.
	url, public string
	// variable, unless empty, is the one from which the pipeline takes url. own is the one that this process sets.
	variable, own string
}

var (
	servers      = map[string]string{"postgres": "postgres", "postgresql": "postgres", "mysql": "mysql", "mariadb": "mysql"}
	addressSigns = regexp.MustCompile(`(?i)://|:.*@|(pass(word|wd|phrase)?|pwd)\s*=`)
	secretOption = regexp.MustCompile(`(?i)pass(word|wd|phrase|$)|pwd|secret|token`)
)

// LikeAddress reports whether text may be a URL or a connection string, even a mistyped one, and so must not be quoted.
func LikeAddress(text string) bool { return addressSigns.MatchString(text) }

// parseEndpoint reads the argument that role names. Its errors quote nothing that may hold a password.
func parseEndpoint(role, arg string) (endpoint, error) {
	variable := ""
	if name, ok := strings.CutPrefix(arg, "env:"); ok {
		if LikeAddress(name) {
			return endpoint{}, usageError("%s: env: takes the name of a variable, with no $", role)
		}
		variable, arg = name, os.Getenv(name)
		if arg == "" {
			return endpoint{}, usageError("%s: the environment variable %s is not set", role, name)
		}
	}
	scheme, rest, hasScheme := strings.Cut(arg, ":")
	switch scheme = strings.ToLower(scheme); {
	case hasScheme && servers[scheme] != "":
		return parseServer(role, servers[scheme], arg, variable)
	case hasScheme && scheme == "sqlite":
		if strings.HasPrefix(rest, "//") {
			return endpoint{}, usageError("%s: write sqlite:PATH, with no // before the path", role)
		}
		return parsePath(role, "sqlite", rest)
	}
	if _, err := os.Stat(arg); err != nil && LikeAddress(arg) {
		return endpoint{}, usageError("%s looks like an address, but does not start with postgres://, mysql:// or sqlite:", role)
	}
	return parsePath(role, "folder", arg)
}

func parseServer(role, plugin, address, variable string) (endpoint, error) {
	u, err := url.Parse(address)
	// An @ after the host is most likely the end of a password that has a / or a ? in it.
	if err != nil || !strings.HasPrefix(address, u.Scheme+"://") || strings.Contains(address, "#") || strings.Contains(u.Path+u.RawQuery, "@") {
		return endpoint{}, usageError("%s is not like %s://user:password@host/name; write a password's punctuation as %%40 and the like", role, plugin)
	}
	options, err := url.ParseQuery(u.RawQuery)
	if err != nil {
		return endpoint{}, usageError("%s: the options after ? cannot be read; write their punctuation as %%40 and the like", role)
	}
	_, secret := u.User.Password()
	if secret {
		u.User = url.User(u.User.Username())
	}
	for name := range options {
		if secretOption.MatchString(name) {
			options.Del(name)
			secret = true
		}
	}
	u.RawQuery = options.Encode()
	own := "XFLOW_" + role + "_URL"
	if secret && variable == "" {
		variable = own
	}
	return endpoint{plugin: plugin, url: address, public: u.String(), variable: variable, own: own}, nil
}

func parsePath(role, plugin, path string) (e endpoint, err error) {
	if path == "" || path == "-" {
		return e, usageError("%s must name a file, a folder or a database; standard input and output are neither", role)
	}
	e = endpoint{plugin: plugin, slash: os.IsPathSeparator(path[len(path)-1])}
	if e.path, err = filepath.Abs(path); err != nil {
		return e, err
	}
	e.info, err = os.Stat(e.path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return e, nil
	case err != nil:
		return e, UsageError{fmt.Errorf("%s: %w", role, err)}
	case !e.info.Mode().IsRegular() && (!e.info.IsDir() || plugin == "sqlite"):
		return e, usageError("%s: %s is not a regular file", role, e)
	case e.slash && !e.info.IsDir():
		return e, usageError("%s: %s is not a folder", role, e)
	}
	return e, nil
}

func (e endpoint) isDatabase() bool { return e.plugin != "folder" }

func (e endpoint) isFolder() bool { return e.info != nil && e.info.IsDir() }

// String has no password.
func (e endpoint) String() string {
	switch {
	case e.path == "":
		return e.public
	case e.isDatabase():
		return "sqlite:" + e.path
	}
	return e.path
}

// block returns the start of a database's block.
func (e endpoint) block(kind string) hcltext.Block {
	b := hcltext.Block{Type: kind, Label: e.plugin}
	switch {
	case e.path != "":
		b.Set("path", hcltext.Text(e.path))
	case e.variable != "":
		b.Set("url", hcltext.Env(e.variable))
	default:
		b.Set("url", hcltext.Text(e.url))
	}
	return b
}

// settings returns the same for a plugin that is opened with no pipeline.
func (e endpoint) settings() map[string]any {
	if e.path != "" {
		return map[string]any{"path": e.path}
	}
	return map[string]any{"url": e.url}
}
