package arrivals

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/xflow-etl/xflow/internal/disk"
)

func (j Journal) withdrawnDir() string { return filepath.Join(string(j), "withdrawn") }

func (j Journal) withdrawnPath(file uint64) string {
	return filepath.Join(j.withdrawnDir(), fmt.Sprintf("%016x", file))
}

func (j Journal) noteWithdrawn(runs []Run) error {
	noted := false
	for _, r := range runs {
		if !r.Withdrawn {
			continue
		}
		if err := disk.MkdirAll(j.withdrawnDir(), 0o700); err != nil {
			return err
		}
		if err := os.WriteFile(j.withdrawnPath(r.File), nil, 0o600); err != nil {
			return err
		}
		noted = true
	}
	if !noted {
		return nil
	}
	return disk.SyncDir(j.withdrawnDir())
}

// MarkLate sets Retried in the runs of files that were withdrawn. Such a file is read from
// its start when it is retried, and so looks like a new one.
func (j Journal) MarkLate(runs []Run) error {
	if len(runs) == 0 {
		return nil
	}
	if _, err := os.Stat(j.withdrawnDir()); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	for i, r := range runs {
		_, err := os.Stat(j.withdrawnPath(r.File))
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		runs[i].Retried = !r.Withdrawn && (r.Retried || err == nil)
	}
	return nil
}
