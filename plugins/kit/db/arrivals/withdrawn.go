package arrivals

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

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
	if err := j.pruneWithdrawn(mostWithdrawn); err != nil {
		return err
	}
	return disk.SyncDir(j.withdrawnDir())
}

// mostWithdrawn bounds the markers of files that are never retried.
const mostWithdrawn = 10_000

// pruneWithdrawn removes the oldest markers once there are more than most, and then leaves room for a tenth.
func (j Journal) pruneWithdrawn(most int) error {
	entries, err := os.ReadDir(j.withdrawnDir())
	if err != nil || len(entries) <= most {
		return err
	}
	markers := make([]fs.FileInfo, len(entries))
	for i, e := range entries {
		if markers[i], err = e.Info(); err != nil {
			return err
		}
	}
	slices.SortFunc(markers, func(a, b fs.FileInfo) int { return b.ModTime().Compare(a.ModTime()) })
	for _, marker := range markers[most-most/10:] {
		if err := os.Remove(filepath.Join(j.withdrawnDir(), marker.Name())); err != nil {
			return err
		}
	}
	return nil
}

// Forget removes the markers of files that have come whole since they were withdrawn. Call it once
// their last records are committed.
func (j Journal) Forget(files []uint64) error {
	if len(files) == 0 {
		return nil
	}
	if _, err := os.Stat(j.withdrawnDir()); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	for _, file := range files {
		if err := os.Remove(j.withdrawnPath(file)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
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
