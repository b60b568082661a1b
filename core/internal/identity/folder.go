package identity

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/gofrs/flock"

	"github.com/xflow-etl/xflow/internal/disk"
)

// A Folder is the keys folder of a state folder. NODE.key holds a node's
// private keys and NODE.pub its public ones, one a line, oldest first.
type Folder string

// PrivatePath returns the file of a node's private keys.
func (f Folder) PrivatePath(node string) string { return filepath.Join(string(f), node+".key") }

func (f Folder) publicPath(node string) string { return filepath.Join(string(f), node+".pub") }

// Private returns a node's private keys, oldest first; none is no error.
func (f Folder) Private(node string) ([]*PrivateKey, error) {
	return readKeys(f.PrivatePath(node), func(line string) (*PrivateKey, error) {
		secret, err := decode(privatePrefix, line)
		if err != nil {
			return nil, err
		}
		return newPrivateKey(secret)
	})
}

// Public returns a node's public keys, oldest first; none is no error.
func (f Folder) Public(node string) ([]PublicKey, error) {
	return readKeys(f.publicPath(node), ParsePublicKey)
}

// Ensure returns a node's private keys, after adding one if it has none or if
// rotate is set. Older keys stay, since queued packets may be sealed to them.
func (f Folder) Ensure(node string, rotate bool) (keys []*PrivateKey, made bool, err error) {
	if err := disk.MkdirAll(string(f), 0o700); err != nil {
		return nil, false, err
	}
	lock := flock.New(filepath.Join(string(f), ".lock"))
	if err := lock.Lock(); err != nil {
		return nil, false, err
	}
	defer lock.Close()
	if keys, err = f.Private(node); err != nil {
		return nil, false, err
	}
	if made = rotate || len(keys) == 0; made {
		key, err := Generate()
		if err != nil {
			return nil, false, err
		}
		keys = append(keys, key)
	}
	var private, public strings.Builder
	for _, k := range keys {
		private.WriteString(k.text() + "\n")
		public.WriteString(k.Public.String() + "\n")
	}
	if made {
		if err := disk.Replace(f.PrivatePath(node), []byte(private.String())); err != nil {
			return nil, false, err
		}
	}
	if old, _ := os.ReadFile(f.publicPath(node)); string(old) != public.String() {
		err = disk.Replace(f.publicPath(node), []byte(public.String()))
	}
	return keys, made, err
}

func readKeys[K any](path string, parse func(string) (K, error)) ([]K, error) {
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	var keys []K
	for i, line := range strings.Split(strings.TrimPrefix(string(data), "\ufeff"), "\n") {
		if line = strings.TrimSpace(line); line == "" || strings.HasPrefix(line, "#") {
			continue
		}
		key, err := parse(line)
		if err != nil {
			return nil, fmt.Errorf("%s line %d: %w", path, i+1, err)
		}
		keys = append(keys, key)
	}
	return keys, nil
}
