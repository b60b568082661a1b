package service

import (
	"cmp"
	"context"
	"debug/buildinfo"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"

	"github.com/xflow-etl/xflow/sdk"
	"github.com/xflow-etl/xflow/sdk/wire"
	"github.com/xflow-etl/xflow/sdk/wire/host"
)

// ExecutablePrefix starts the name of every third party's plugin.
const ExecutablePrefix = "xflow-plugin-"

// search adds the executables that are not yet in the catalog, and reports each
// one that cannot be.
func (m *Manager) search(ctx context.Context) error {
	m.searching.Lock()
	defer m.searching.Unlock()
	paths, err := m.entries()
	errs := []error{err}
	for _, path := range paths {
		if !isPlugin(path) || slices.ContainsFunc(m.Services(), func(d Description) bool { return sameFile(d.Path, path) }) {
			continue
		}
		if _, err := exec.LookPath(path); err != nil {
			errs = append(errs, fmt.Errorf("plugin %s is not executable; chmod +x it, or move it away", path))
			continue
		}
		err := m.add(ctx, path)
		if err != nil {
			// It may be replaced before the next search.
			m.program(path, "").Stop()
		}
		errs = append(errs, err)
	}
	return errors.Join(errs...)
}

// add puts all of a program's services in the catalog, or none. An empty path is the built-ins.
func (m *Manager) add(ctx context.Context, path string) error {
	services, err := m.program(path, "").Describe(ctx)
	if err != nil {
		return err
	}
	m.mu.Lock()
	pinned := len(m.pins) > 0
	m.mu.Unlock()
	if pinned {
		// Only now is it known which pins apply, so this process was started unchecked.
		m.program(path, "").Stop()
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	catalog := maps.Clone(m.catalog)
	for _, svc := range services {
		key := serviceKey{sdk.Kind(svc.Kind), svc.Code}
		err := host.CheckService(svc)
		if other, taken := catalog[key]; taken {
			err = fmt.Errorf("%s %q is already served by %s; give it another code, or remove it", svc.Kind, svc.Code, cmp.Or(other.Path, "a built-in"))
		}
		if err != nil {
			return fmt.Errorf("plugin %s: %w", cmp.Or(path, "built-in"), err)
		}
		catalog[key] = Description{Service: svc, Path: path}
	}
	if len(services) == 0 && path != "" {
		return fmt.Errorf("plugin %s has no services", path)
	}
	m.catalog = catalog
	return nil
}

// entries lists all that the plugin folders hold.
func (m *Manager) entries() (paths []string, failed error) {
	for _, dir := range m.opts.Dirs {
		dir, err := filepath.Abs(dir)
		var entries []os.DirEntry
		if err == nil {
			entries, err = os.ReadDir(dir)
		}
		if err != nil {
			failed = errors.Join(failed, fmt.Errorf("plugin folder: %w", err))
		}
		for _, e := range entries {
			paths = append(paths, filepath.Join(dir, e.Name()))
		}
	}
	return paths, failed
}

func isPlugin(path string) bool {
	if !strings.HasPrefix(filepath.Base(path), ExecutablePrefix) {
		return false
	}
	info, err := os.Stat(path)
	return err != nil || !info.IsDir()
}

// sameFile lets one plugin be reached through two folders, as through a link.
func sameFile(a, b string) bool {
	first, errA := os.Stat(a)
	second, errB := os.Stat(b)
	return a == b || (errA == nil && errB == nil && os.SameFile(first, second))
}

// Skipped says, for each file or folder that was probably meant as a plugin, why
// it is not taken for one.
func (m *Manager) Skipped() (notes []string) {
	paths, _ := m.entries()
	for _, path := range paths {
		name := strings.ToLower(filepath.Base(path))
		_, notProgram := exec.LookPath(path)
		switch {
		case isPlugin(path):
		case strings.HasPrefix(name, ExecutablePrefix) && notProgram != nil:
			notes = append(notes, fmt.Sprintf("%s is skipped: folders within a plugin folder are not searched", path))
		case notProgram == nil && ((strings.Contains(name, "xflow") && strings.Contains(name, "plugin")) || usesSDK(path)):
			notes = append(notes, fmt.Sprintf("%s is skipped: its name does not start with %q", path, ExecutablePrefix))
		}
	}
	return notes
}

// usesSDK reports whether path is a third party's Go program that is built on this module.
func usesSDK(path string) bool {
	info, err := buildinfo.ReadFile(path)
	return err == nil && slices.ContainsFunc(info.Deps, func(m *debug.Module) bool { return m.Path == wire.Module })
}
