// Package scaffold writes the Go module of a new plugin.
package scaffold

import (
	"bytes"
	"context"
	"embed"
	"errors"
	"fmt"
	"go/format"
	"io/fs"
	"os"
	"path/filepath"
	"text/template"

	"github.com/xflow-etl/xflow/core/internal/service"
	"github.com/xflow-etl/xflow/sdk"
)

//go:embed templates
var templateFiles embed.FS

// ErrUsage matches the errors that another argument would mend.
var ErrUsage = errors.New("wrong argument")

type usageError struct{ error }

func (usageError) Is(target error) bool { return target == ErrUsage }

// A Plugin is the module to write.
type Plugin struct {
	Code string
	Kind sdk.Kind
	// Checkout is the folder of xflow's source. If it is empty, the module uses the
	// checkout that holds this program, or else xflow's release of that Version.
	Checkout, Version string
}

// Write writes the module into dir, which must be missing or empty, and returns
// the commands to run next.
func (p Plugin) Write(ctx context.Context, dir string) (steps []string, err error) {
	if entries, err := os.ReadDir(dir); len(entries) > 0 || (err != nil && !errors.Is(err, fs.ErrNotExist)) {
		return nil, usageError{fmt.Errorf("%s is already here; choose another name, or move it away", dir)}
	}
	program := service.ExecutablePrefix + p.Code
	files, err := p.module(ctx, program)
	if err != nil {
		return nil, err
	}
	for name, source := range map[string]string{"main.go": string(p.Kind), "main_test.go": "test"} {
		if files[name], err = p.render(source); err != nil {
			return nil, err
		}
	}
	files[".gitignore"] = []byte("/" + program + "\n")
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return nil, err
	}
	for name, data := range files {
		if err := os.WriteFile(filepath.Join(dir, name), data, 0o666); err != nil {
			return nil, err
		}
	}
	if steps = []string{"cd " + dir}; files["go.sum"] == nil {
		steps = append(steps, "go mod tidy")
	}
	return append(steps, "go test", "go build", "xflow plugin show "+p.Code+" --plugin-dir ."), nil
}

func (p Plugin) render(name string) ([]byte, error) {
	t, err := template.New(name+".tmpl").Delims("«", "»").ParseFS(templateFiles, "templates/"+name+".tmpl")
	if err != nil {
		return nil, err
	}
	var source bytes.Buffer
	if err := t.Execute(&source, p); err != nil {
		return nil, err
	}
	return format.Source(source.Bytes())
}
