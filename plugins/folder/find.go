package folder

import (
	"context"
	"errors"
	"path"
	"runtime"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/xflow-etl/xflow/plugins/kit/files"
)

var errOtherSpelling = errors.New("the folder may list the name in another spelling")

// Find answers only where a file has one spelling. A file system that ignores letter case
// finds a.csv as A.csv too, and it would be sent under both names. macOS also ignores how
// accents are composed, and Windows has short names.
func (s *store) Find(ctx context.Context, dir, name string) (files.Entry, error) {
	if runtime.GOOS != "linux" {
		return files.Entry{}, errOtherSpelling
	}
	info, err := s.Stat(ctx, path.Join(dir, name))
	if err != nil {
		return files.Entry{}, err
	}
	if other := inOtherCase(name); other != name {
		if _, err := s.Stat(ctx, path.Join(dir, other)); !gone(err) {
			return files.Entry{}, errOtherSpelling
		}
	}
	return files.Entry{Name: name, Type: info.Mode.Type(), Info: &info}, nil
}

// inOtherCase changes the case of one letter of a name, if it has any. It prefers one of
// ASCII, which all that ignore case treat alike.
func inOtherCase(name string) string {
	if i := strings.IndexFunc(name, isASCIILetter); i >= 0 {
		const caseBit = 'a' - 'A'
		return name[:i] + string(rune(name[i]^caseBit)) + name[i+1:]
	}
	for i, r := range name {
		if other := unicode.SimpleFold(r); other != r {
			return name[:i] + string(other) + name[i+utf8.RuneLen(r):]
		}
	}
	return name
}

func isASCIILetter(r rune) bool { return r < utf8.RuneSelf && unicode.IsLetter(r) }
