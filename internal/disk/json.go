package disk

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
)

// ErrDamaged is wrapped in the error about a file that does not hold what it should.
var ErrDamaged = errors.New("damaged")

// ReadJSON decodes a small file into v. A file that is missing leaves v as it is. An error names the file.
func ReadJSON(path string, v any) error {
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	if err := json.Unmarshal(text, v); err != nil {
		return fmt.Errorf("%s is %w: %w", path, ErrDamaged, err)
	}
	return nil
}

// ReplaceJSON is [Replace] with the JSON of v, unless the file has that already. It makes the folder if need be.
func ReplaceJSON(path string, v any) error {
	text, err := json.Marshal(v)
	if err != nil {
		return err
	}
	if stored, err := os.ReadFile(path); err == nil && bytes.Equal(stored, text) {
		return nil
	}
	if err := MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	return Replace(path, text)
}
