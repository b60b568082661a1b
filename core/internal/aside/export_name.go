package aside

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/xflow-etl/xflow/core/internal/store"
)

// exportName names the file that begins with an item. It keeps the source's stem, which may name its table.
// With apart, rows get a name that will not replace the file which holds the rest of their source.
func exportName(it *store.Aside, apart bool) string {
	name := path.Base(it.File)
	if !it.Whole {
		stem := strings.TrimSuffix(name, path.Ext(name))
		if it.File == "" || it.File == it.Table {
			stem = strings.ReplaceAll(it.Table, "/", "_")
		}
		if apart {
			stem = MendedStem(stem, it.ID)
		}
		name = stem + ".csv"
	}
	if !filepath.IsLocal(name) || filepath.Base(name) != name || name == "." || strings.ContainsRune(name, 0) {
		return fmt.Sprintf("item-%d", it.ID)
	}
	return name
}

// createIn makes a new file. If the name is taken, it goes in a numbered subfolder.
func createIn(dir, name string) (*os.File, error) {
	folder := dir
	for n := 2; ; n++ {
		if err := os.MkdirAll(folder, 0o750); err != nil {
			return nil, err
		}
		f, err := os.OpenFile(filepath.Join(folder, name), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
		if !errors.Is(err, fs.ErrExist) {
			return f, err
		}
		folder = filepath.Join(dir, strconv.Itoa(n))
	}
}
