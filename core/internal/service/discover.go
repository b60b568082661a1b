package service

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/xflow-etl/xflow/sdk"
)

const executablePrefix = "xflow-plugin-"

// kinds is in the order that data passes through them.
var kinds = []sdk.Kind{
	sdk.KindExtract, sdk.KindParse, sdk.KindTransform, sdk.KindProtocol, sdk.KindEncode, sdk.KindCompress, sdk.KindEncrypt,
	sdk.KindFormat, sdk.KindLoad,
}

var validCode = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_-]{0,39}$`)

func (m *Manager) discover(ctx context.Context) error {
	paths, err := executables(m.opts.Dirs)
	if err != nil {
		return err
	}
	for _, path := range append([]string{""}, paths...) {
		p, err := m.program(path, "").process(ctx)
		if err != nil {
			return err
		}
		for _, svc := range p.description.Services {
			key := serviceKey{sdk.Kind(svc.Kind), svc.Code}
			if !slices.Contains(kinds, key.kind) {
				return fmt.Errorf("plugin %s: %q is of kind %q, which this xflow does not have", p.name, svc.Code, svc.Kind)
			}
			if !validCode.MatchString(svc.Code) {
				return fmt.Errorf(`plugin %s: code %q must be 1 to 40 letters, digits, "-" or "_"`, p.name, svc.Code)
			}
			if other, taken := m.catalog[key]; taken {
				return fmt.Errorf("plugin %s: %s %q is already served by %s", p.name, svc.Kind, svc.Code, cmp.Or(other.Path, "a built-in"))
			}
			m.catalog[key] = Description{Service: svc, Path: path}
		}
	}
	return nil
}

func executables(dirs []string) ([]string, error) {
	var paths []string
	for _, dir := range dirs {
		dir, err := filepath.Abs(dir)
		if err != nil {
			return nil, err
		}
		entries, err := os.ReadDir(dir)
		if err != nil {
			return nil, fmt.Errorf("plugin folder: %w", err)
		}
		for _, e := range entries {
			path := filepath.Join(dir, e.Name())
			if !strings.HasPrefix(e.Name(), executablePrefix) || e.IsDir() || slices.Contains(paths, path) {
				continue
			}
			if _, err := exec.LookPath(path); err != nil {
				return nil, fmt.Errorf("plugin %s is not executable; chmod +x it, or move it away", path)
			}
			paths = append(paths, path)
		}
	}
	return paths, nil
}
