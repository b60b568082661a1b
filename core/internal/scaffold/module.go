package scaffold

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/mod/modfile"
	"golang.org/x/mod/module"
	"golang.org/x/mod/semver"

	"github.com/xflow-etl/xflow/sdk/wire"
)

// module returns go.mod, and go.sum if that can be had without the network.
func (p Plugin) module(ctx context.Context, path string) (map[string][]byte, error) {
	mod := &modfile.File{}
	if err := mod.AddModuleStmt(path); err != nil {
		return nil, err
	}
	if p.Checkout == "" {
		p.Checkout = ownCheckout()
	}
	files := map[string][]byte{}
	var err error
	switch {
	case p.Checkout != "":
		files["go.sum"], err = useCheckout(ctx, mod, p.Checkout)
	case semver.IsValid(p.Version) && semver.Build(p.Version) == "":
		err = mod.AddRequire(wire.Module, p.Version)
	default:
		// This build has no version that can be fetched; `go mod tidy` takes the latest.
	}
	if err != nil {
		return nil, err
	}
	files["go.mod"], err = mod.Format()
	return files, err
}

// ownCheckout returns the checkout that this program was built into, if any.
func ownCheckout() string {
	self, err := os.Executable()
	if err != nil {
		return ""
	}
	for _, dir := range []string{filepath.Dir(self), filepath.Dir(filepath.Dir(self))} {
		if _, err := readModule(dir); err == nil {
			return dir
		}
	}
	return ""
}

func readModule(checkout string) (*modfile.File, error) {
	data, err := os.ReadFile(filepath.Join(checkout, "go.mod"))
	if err != nil || modfile.ModulePath(data) != wire.Module {
		return nil, usageError{fmt.Errorf("--sdk: %s is not a checkout of xflow: it has no go.mod for %s", checkout, wire.Module)}
	}
	return modfile.Parse("go.mod", data, nil)
}

// useCheckout requires just the modules that the SDK needs, at the checkout's
// versions, and returns their checksums.
func useCheckout(ctx context.Context, mod *modfile.File, checkout string) (sums []byte, err error) {
	if checkout, err = filepath.Abs(checkout); err != nil {
		return nil, err
	}
	if _, err := readModule(filepath.Dir(checkout)); err == nil && filepath.Base(checkout) == "sdk" {
		checkout = filepath.Dir(checkout)
	}
	own, err := readModule(checkout)
	if err != nil {
		return nil, err
	}
	needed, err := sdkModules(ctx, checkout)
	if err != nil {
		return nil, err
	}
	requires := []*modfile.Require{{Mod: module.Version{Path: wire.Module, Version: "v0.0.0"}}}
	for _, r := range own.Require {
		if slices.Contains(needed, r.Mod.Path) {
			requires = append(requires, &modfile.Require{Mod: r.Mod, Indirect: true})
		}
	}
	err = mod.AddGoStmt(own.Go.Version)
	mod.SetRequireSeparateIndirect(requires)
	if err = errors.Join(err, mod.AddReplace(wire.Module, "", checkout, "")); err != nil {
		return nil, err
	}
	// The others' sums stay, since Go may read the go.mod of any module that xflow requires.
	return os.ReadFile(filepath.Join(checkout, "go.sum"))
}

func sdkModules(ctx context.Context, checkout string) ([]string, error) {
	cmd := exec.CommandContext(ctx, "go", "list", "-deps", "-f", "{{with .Module}}{{.Path}}{{end}}", "./sdk/sdktest")
	cmd.Dir = checkout
	out, err := cmd.Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		err = fmt.Errorf("%w\n%s", err, exit.Stderr)
	}
	if err != nil {
		return nil, fmt.Errorf("ask Go what the SDK in %s needs: %w", checkout, err)
	}
	return strings.Fields(string(out)), nil
}
