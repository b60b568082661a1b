package oneoff

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/xflow-etl/xflow/core/internal/reading"
)

// ownPrefix starts the names of xflow's working files, which no extract sends.
const ownPrefix = ".xflow"

// A listing sums up the files of a source. It is zero for a database.
type listing struct {
	// stamp changes with the name, size or time of any that is taken.
	stamp string
	// extensions has those of each format, as the files spell them and with no dot.
	extensions map[string][]string
	// left counts the files that no parser takes, and example is the first.
	left    int
	example string
}

// A sourceFile is one that the extract would find.
type sourceFile struct {
	// name is relative to the source's folder.
	name, path string
	info       fs.FileInfo
	// format is empty unless it is parsed.
	format string
}

// walk visits the source's regular files. What cannot be read is left for the extract to report.
func (p *Plan) walk(visit func(sourceFile) error) error {
	if p.file != "" {
		return visit(p.describe(p.file, p.source.info))
	}
	return filepath.WalkDir(p.dir, func(path string, e fs.DirEntry, err error) error {
		if err != nil || path == p.dir {
			return nil //nolint:nilerr // The extract raises a doubt about it.
		}
		own := strings.HasPrefix(e.Name(), ownPrefix)
		if own && e.IsDir() {
			return fs.SkipDir
		}
		info, err := e.Info()
		if err != nil || own || !info.Mode().IsRegular() {
			return nil //nolint:nilerr // It has gone.
		}
		name, err := filepath.Rel(p.dir, path)
		if err != nil {
			return err
		}
		return visit(p.describe(name, info))
	})
}

func (p *Plan) describe(name string, info fs.FileInfo) sourceFile {
	f := sourceFile{name: name, path: filepath.Join(p.dir, name), info: info}
	if p.parses {
		f.format = cmp.Or(p.From, reading.FormatOf(name))
	}
	return f
}

// walkTaken is walk for the files that are copied.
func (p *Plan) walkTaken(visit func(sourceFile) error) error {
	return p.walk(func(f sourceFile) error {
		if p.parses && f.format == "" {
			return nil
		}
		return visit(f)
	})
}

func (p *Plan) list() error {
	if p.source.isDatabase() {
		return nil
	}
	l := listing{extensions: map[string][]string{}}
	sum := sha256.New()
	err := p.walk(func(f sourceFile) error {
		if p.parses && f.format == "" {
			l.left++
			l.example = cmp.Or(l.example, f.name)
			return nil
		}
		fmt.Fprintf(sum, "%q %d %d\n", f.name, f.info.Size(), f.info.ModTime().UnixNano())
		extension := strings.TrimPrefix(filepath.Ext(f.name), ".")
		if p.parses && p.From == "" && !slices.Contains(l.extensions[f.format], extension) {
			l.extensions[f.format] = append(l.extensions[f.format], extension)
		}
		return nil
	})
	if err != nil {
		return err
	}
	if p.parses && p.From == "" && len(l.extensions) == 0 {
		return usageError("SOURCE: no file in %s has a name that tells its format; give --from", p.source)
	}
	l.stamp = hex.EncodeToString(sum.Sum(nil))
	p.listing = l
	return nil
}

// Left returns how many of a folder's files are not copied because their names tell no format, and the first of them.
func (p *Plan) Left() (count int, example string) { return p.listing.left, p.listing.example }
