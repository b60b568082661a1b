package rig

import (
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// nobody is the user and the group that PostgreSQL runs as in place of root.
const nobody = 65534

// unprivileged makes dir, and returns the words that run the program at path as a
// user who owns dir and is not root.
func unprivileged(dir, path string) ([]string, error) {
	if err := os.MkdirAll(dir, 0o755); err != nil || os.Geteuid() != 0 {
		return nil, err
	}
	setpriv, err := program("setpriv")
	if err != nil {
		return nil, err
	}
	id := strconv.Itoa(nobody)
	as := []string{setpriv, "--reuid", id, "--regid", id, "--clear-groups"}
	if runIn("/", append(slices.Clone(as), "test", "-x", path)) != nil {
		// It is in root's home, which only root may enter. A user namespace gives root another name.
		unshare, err := program("unshare")
		return []string{unshare, "--user", "--map-user=" + id, "--map-group=" + id}, err
	}
	// Go makes temporary folders that only their owner may pass through.
	temporary := filepath.Clean(os.TempDir()) + string(filepath.Separator)
	for above := filepath.Dir(dir); strings.HasPrefix(above, temporary); above = filepath.Dir(above) {
		info, err := os.Stat(above)
		if err == nil {
			err = os.Chmod(above, info.Mode()|0o011)
		}
		if err != nil {
			return nil, err
		}
	}
	return as, os.Chown(dir, nobody, nobody)
}
