package files

import (
	"errors"
	"fmt"
	"path"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"github.com/xflow-etl/xflow/sdk"
)

const (
	// ownPrefix starts the names of xflow's working files, which are never sent.
	ownPrefix = ".xflow"

	maxNamePart = 255
	maxName     = 4096
)

// IsOwn reports whether an element of a name is that of one of xflow's working files.
func IsOwn(element string) bool { return strings.HasPrefix(element, ownPrefix) }

func isPlainElement(element string) bool {
	return element != "" && element != "." && element != ".." && !strings.ContainsAny(element, "/\x00")
}

// checkName says why a name that was received can never be written.
func checkName(name string) error {
	if !filepath.IsLocal(name) || (runtime.GOOS == "windows" && strings.Contains(name, `\`)) {
		return errors.New("its name leads outside the folder")
	}
	if len(name) > maxName {
		return fmt.Errorf("its name is longer than %d bytes", maxName)
	}
	for element := range strings.SplitSeq(name, "/") {
		switch {
		case !isPlainElement(element):
			return errors.New("its name is not a plain relative path")
		case len(element) > maxNamePart:
			return fmt.Errorf("part of its name is longer than %d bytes", maxNamePart)
		case IsOwn(strings.ToLower(element)):
			return fmt.Errorf("names that start with %q are xflow's own", ownPrefix)
		}
	}
	return nil
}

// retryTag finds the tag of a formatted file that has only the retried rows of another.
var retryTag = regexp.MustCompile(`~(retry-[0-9a-f]+)\.[^/]*$`)

// renamed returns parts whose files have a name in place of their own, unless that is empty.
// A file of retried rows keeps its tag, or it would replace the file that has the other rows.
func renamed(parts []sdk.Part, name string) []sdk.Part {
	if name == "" {
		return parts
	}
	parts = slices.Clone(parts)
	for i := range parts {
		f := &parts[i].File
		if tag := retryTag.FindStringSubmatch(f.Name); tag != nil {
			f.Name = tagged(name, tag[1])
		} else if !f.Mode.IsDir() {
			f.Name = name
		}
	}
	return parts
}

// numbered returns name for n = 1, and otherwise name with "~n" before its extension.
func numbered(name string, n int) string {
	if n == 1 {
		return name
	}
	return tagged(name, strconv.Itoa(n))
}

// tagged puts "~tag" before name's extension, shortening the name if it must.
func tagged(name, tag string) string {
	dir, base := path.Split(name)
	ext := path.Ext(base)
	if ext == base || len(ext) > 32 {
		ext = ""
	}
	stem, tail := strings.TrimSuffix(base, ext), "~"+tag+ext
	if room := maxNamePart - len(tail); len(stem) > room {
		stem = strings.ToValidUTF8(stem[:room], "")
	}
	return dir + stem + tail
}
