package cli

import (
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/xflow-etl/xflow/core/internal/config"
)

// starter is the project that init writes. `xflow test --update` on that folder
// renews its golden files.
//
//go:embed all:starter
var starter embed.FS

// ignored keeps the state folder, which holds private keys, out of Git.
const ignored = ".xflow/\n/out/\n"

func initCommand() *cobra.Command {
	return &cobra.Command{
		Use: "init [DIR]", Short: "Write a small project that runs, with a test", Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			dir, where := ".", ""
			if len(args) > 0 {
				dir, where = args[0], " in "+printable(args[0])
			}
			project, err := fs.Sub(starter, "starter")
			if err != nil {
				return err
			}
			files, err := checkRoom(dir, project)
			if err != nil {
				return exitError{exitUsage, err}
			}
			// CopyFS replaces no file.
			if err := os.CopyFS(dir, project); err != nil {
				return err
			}
			if err := createNew(filepath.Join(dir, ".gitignore"), ignored); errors.Is(err, fs.ErrExist) {
				fmt.Fprintln(cmd.ErrOrStderr(), "Add .xflow/ to your .gitignore: it will hold private keys.")
			} else if err != nil {
				return err
			}
			_, err = fmt.Fprintf(cmd.OutOrStdout(), `Wrote %s. Start with main.hcl. Then%s:

  xflow run --once   sends inbox/ from the shop to out/ at the office
  xflow test         checks the pipeline against testdata/
`, count(files, "file"), where)
			return err
		},
	}
}

// checkRoom makes sure that all of project can be written, and counts its files.
func checkRoom(dir string, project fs.FS) (files int, err error) {
	var taken []string
	err = fs.WalkDir(project, ".", func(name string, e fs.DirEntry, _ error) error {
		path, stat := filepath.Join(dir, name), os.Stat
		if !e.IsDir() {
			files, stat = files+1, os.Lstat
		}
		info, err := stat(path)
		switch {
		case errors.Is(err, fs.ErrNotExist):
			return nil
		case err == nil && e.IsDir() && !info.IsDir():
			return fmt.Errorf("%s is not a folder", path)
		case err == nil && !e.IsDir():
			taken = append(taken, path)
		}
		return err
	})
	if err != nil {
		return 0, err
	}
	// Other *.hcl would join the new ones in one configuration.
	if others, _ := config.AllFiles([]string{dir}); len(others) > 0 {
		return 0, fmt.Errorf("%s already exists, so this folder has a project; name a new one, as in xflow init demo", others[0])
	}
	if len(taken) > 0 {
		return 0, fmt.Errorf("init would overwrite %s; name a new folder, as in xflow init demo", strings.Join(taken, ", "))
	}
	return files, nil
}

func createNew(name, text string) error {
	f, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return err
	}
	_, err = f.WriteString(text)
	return errors.Join(err, f.Close())
}
