package config

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// maxFileSize stops a data file named by mistake from being parsed.
const maxFileSize = 4 << 20

// Files is [AllFiles] without the *.test.hcl.
func Files(args []string) ([]string, error) {
	files, err := AllFiles(args)
	if files = slices.DeleteFunc(files, IsTestFile); err == nil && len(files) == 0 {
		return nil, fmt.Errorf("no *.hcl files in %s, other than tests", strings.Join(orHere(args), ", "))
	}
	return files, err
}

// IsTestFile reports whether a file is one of those that hold test blocks.
func IsTestFile(name string) bool { return strings.HasSuffix(name, ".test.hcl") }

func orHere(args []string) []string {
	if len(args) == 0 {
		return []string{"."}
	}
	return args
}

// AllFiles expands command-line arguments into files. A folder means its *.hcl,
// and no argument means the current folder.
func AllFiles(args []string) ([]string, error) {
	args = orHere(args)
	var files []string
	var seen []fs.FileInfo
	for _, arg := range args {
		names, err := expand(arg)
		if err != nil {
			return nil, err
		}
		for _, name := range names {
			info, err := os.Stat(name)
			if err != nil {
				return nil, err
			}
			if !slices.ContainsFunc(seen, func(s fs.FileInfo) bool { return os.SameFile(s, info) }) {
				files, seen = append(files, name), append(seen, info)
			}
		}
	}
	if len(files) == 0 {
		return nil, fmt.Errorf("no *.hcl files in %s", strings.Join(args, ", "))
	}
	return files, nil
}

func expand(arg string) ([]string, error) {
	info, err := os.Stat(arg)
	if errors.Is(err, fs.ErrNotExist) {
		// Not every shell expands patterns.
		if names, _ := filepath.Glob(arg); len(names) > 0 {
			return names, nil
		}
		return nil, fmt.Errorf("%s does not exist", arg)
	}
	if err != nil || !info.IsDir() {
		return []string{arg}, err
	}
	entries, err := os.ReadDir(arg)
	var names []string
	for _, e := range entries {
		if strings.HasSuffix(e.Name(), ".hcl") && !strings.HasPrefix(e.Name(), ".") && !e.IsDir() {
			names = append(names, filepath.Join(arg, e.Name()))
		}
	}
	return names, err
}

// readText reads UTF-8, or UTF-16 with a byte-order mark, as editors save it.
func readText(name string) ([]byte, error) {
	if info, err := os.Stat(name); err == nil && info.Size() > maxFileSize {
		return nil, fmt.Errorf("%s is larger than the limit of %d MiB", name, maxFileSize>>20)
	}
	data, err := os.ReadFile(name)
	if err != nil {
		return nil, err
	}
	data, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	return data, err
}
