package rig

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
)

// nobody is the user and the group that PostgreSQL runs as in place of root.
const nobody = 65534

// unprivileged makes dir, and returns the words that run a program as a user who
// owns it and is not root.
func unprivileged(dir string) ([]string, error) {
	if err := os.MkdirAll(dir, 0o755); err != nil || os.Geteuid() != 0 {
		return nil, err
	}
	setpriv, err := program("setpriv")
	if err != nil {
		return nil, err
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
	id := strconv.Itoa(nobody)
	return []string{setpriv, "--reuid", id, "--regid", id, "--clear-groups"}, os.Chown(dir, nobody, nobody)
}
