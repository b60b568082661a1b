package cli

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/xflow-etl/xflow/core/internal/config"
	"github.com/xflow-etl/xflow/internal/disk"
)

func fmtCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "fmt [FILES]", Short: "Give the files, tests included, the standard layout, and list those that change"}
	check := cmd.Flags().Bool("check", false, "change nothing, and exit with status 1 if a file would change")
	asJSON := jsonFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		files, err := config.AllFiles(args)
		if err != nil {
			return exitError{exitUsage, err}
		}
		var faults []error
		changed := []string{}
		for _, name := range files {
			tidy, problems := config.Tidy(name)
			if showProblems(problems) != nil {
				faults = append(faults, usageError("%s has errors, and is left as it is", name))
			}
			if tidy == nil {
				continue
			}
			if !*check {
				if err := rewrite(name, tidy); err != nil {
					faults = append(faults, fmt.Errorf("rewrite %s: %w", name, err))
					continue
				}
			}
			if changed = append(changed, name); !*asJSON {
				fmt.Fprintln(cmd.OutOrStdout(), printable(name))
			}
		}
		if *asJSON {
			faults = append(faults, printJSON(cmd.OutOrStdout(), map[string][]string{"files": changed}))
		}
		if *check && len(changed) > 0 {
			faults = append(faults, fmt.Errorf("%s would change; run xflow fmt", count(len(changed), "file")))
		}
		return errors.Join(faults...)
	}
	return cmd
}

// rewrite replaces a file's content, all or nothing. It keeps the file's mode and
// owner, and any symbolic link to it.
func rewrite(name string, data []byte) error {
	name, err := filepath.EvalSymlinks(name)
	if err != nil {
		return err
	}
	// A rename would get past a file that is read-only.
	old, err := os.OpenFile(name, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	info, err := old.Stat()
	if err = errors.Join(err, old.Close()); err != nil {
		return err
	}
	f, err := os.CreateTemp(filepath.Dir(name), ".xflow-fmt-*")
	if err != nil {
		return err
	}
	_, err = f.Write(data)
	if err = errors.Join(err, keepOwner(f, info), f.Chmod(info.Mode().Perm()), f.Sync(), f.Close()); err == nil {
		err = os.Rename(f.Name(), name)
	}
	if err != nil {
		return errors.Join(err, os.Remove(f.Name()))
	}
	return disk.SyncDir(filepath.Dir(name))
}
