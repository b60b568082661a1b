package carry

import (
	"iter"

	"github.com/xflow-etl/xflow/sdk"
)

// Files holds the attributes of the files that a plugin was given.
type Files map[fileKey]sdk.Attributes

type fileKey struct{ id, name string }

// FilesOf returns those of b.
func FilesOf(b *sdk.Batch) Files {
	files := Files{}
	for f := range filesIn(b) {
		files.Add(f)
	}
	return files
}

// Add takes one more file, which may be nil.
func (files Files) Add(f *sdk.File) {
	if f != nil && f.Attributes != none {
		files[fileKey{f.ID, f.Name}] = f.Attributes
	}
}

// Restore gives the files of what the plugin made, or set aside, the attributes that they
// lack. It reports whether there were any.
func (files Files) Restore(out *sdk.Batch) (changed bool) {
	for f := range filesIn(out) {
		all := merged(f.Attributes, files[fileKey{f.ID, f.Name}])
		changed = changed || all != f.Attributes
		f.Attributes = all
	}
	return changed
}

func filesIn(b *sdk.Batch) iter.Seq[*sdk.File] {
	return func(yield func(*sdk.File) bool) {
		for i := range b.Parts {
			if !yield(&b.Parts[i].File) {
				return
			}
		}
		for _, run := range b.Rows {
			if run.File != nil && !yield(run.File) {
				return
			}
		}
	}
}
