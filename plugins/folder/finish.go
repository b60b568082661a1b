package folder

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"github.com/xflow-etl/xflow/internal/disk"
)

const tokenVersion = 1

// A finishToken lists the files that a batch completed.
type finishToken struct {
	Version int `json:"version"`
	// Batch is the number that the files' records have, if any.
	Batch int64      `json:"batch,omitempty"`
	Files []sentFile `json:"files"`
}

type sentFile struct {
	Name  []byte `json:"name"`
	Stamp stamp  `json:"stamp"`
}

// Finish deletes or archives files that have arrived everywhere.
func (s *source) Finish(ctx context.Context, data []byte) error {
	var token finishToken
	if err := json.Unmarshal(data, &token); err != nil {
		return fmt.Errorf("finish token: %w", err)
	}
	if token.Version != tokenVersion {
		return fmt.Errorf("finish token has format version %d; this build reads version %d", token.Version, tokenVersion)
	}
	shares, err := s.awaitReaders(ctx, token.Files)
	if err != nil {
		return err
	}
	var first error
	dirs := map[string]bool{}
	err = s.removals.during(token.Batch, func() map[string]fate {
		fates := map[string]fate{}
		for _, f := range token.Files {
			name := string(f.Name)
			if shares.unsent[name] && token.Batch == 0 {
				first = cmp.Or(first, fmt.Errorf("%s has arrived, but stays until the other extracts that read it have sent it", s.abs(name)))
				continue
			}
			if shares.unsent[name] {
				fates[f.Stamp.id(name)] = postponed
				continue
			}
			removed, err := s.finish(name, f.Stamp)
			if removed {
				shares.removed(name)
			} else {
				fates[f.Stamp.id(name)] = left
			}
			first = cmp.Or(first, err)
			dirs[filepath.Dir(s.abs(name))] = true
		}
		return fates
	})
	if err := errors.Join(err, shares.tell()); err != nil {
		return err
	}
	for dir := range dirs {
		if err := disk.SyncDir(dir); err != nil && !gone(err) {
			return err
		}
	}
	return first
}

// finish removes name only if it is still the version that was sent. It claims
// the file by rename first, so that nothing can open it between the check and
// the removal. The claim's name follows from the token, so a retry finds it.
// removed reports whether the file has left its name for good.
func (s *source) finish(name string, sent stamp) (removed bool, err error) {
	file := s.abs(name)
	claim := filepath.Join(filepath.Dir(file), ownPrefix+"-claimed-"+sent.id(name))
	if _, err := os.Lstat(claim); gone(err) {
		info, err := os.Lstat(file)
		if s.After == "keep" || gone(err) || (err == nil && stampOf(info) != sent) {
			return false, nil
		}
		if beingWritten(file) {
			return false, fmt.Errorf("%s has arrived, but stays while a program has it open for writing", file)
		}
		if err := os.Rename(file, claim); gone(err) {
			return false, nil
		} else if err != nil {
			return false, err
		}
	}
	busy := beingWritten(claim)
	info, err := os.Lstat(claim)
	if err != nil {
		return false, err
	}
	now := stampOf(info)
	now.Changed = sent.Changed
	if now != sent || busy || s.After == "keep" {
		return false, moveBeside(claim, file)
	}
	return true, s.dispose(name, claim)
}

// dispose deletes or archives a file that has been claimed, and removes its marker.
func (s *source) dispose(name, claim string) error {
	if s.Ready != "" {
		// A marker beside a newer file of this name is that file's.
		if _, err := os.Lstat(s.abs(name)); gone(err) {
			if err := os.Remove(s.abs(name) + s.Ready); err != nil && !gone(err) {
				return err
			}
		}
	}
	if s.After == "delete" {
		return os.Remove(claim)
	}
	to := filepath.Join(string(s.Archive), filepath.FromSlash(name))
	if err := disk.MkdirAll(filepath.Dir(to), 0o777); err != nil {
		return err
	}
	return moveBeside(claim, to)
}

// moveBeside moves a file to the name to, or to a numbered one if that is taken.
func moveBeside(from, to string) error {
	dir, base := filepath.Split(to)
	for n := 1; ; n++ {
		to = filepath.Join(dir, numbered(base, n))
		if _, err := os.Lstat(to); errors.Is(err, fs.ErrNotExist) {
			break
		} else if err != nil {
			return err
		}
	}
	err := os.Rename(from, to)
	if !errors.Is(err, syscall.EXDEV) {
		return err
	}
	temporary := filepath.Join(dir, filepath.Base(from))
	if err := copyFile(from, temporary); err != nil {
		return err
	}
	if err := os.Rename(temporary, to); err != nil {
		return err
	}
	if err := disk.SyncDir(dir); err != nil {
		return err
	}
	return os.Remove(from)
}

func copyFile(from, to string) error {
	src, err := os.Open(from)
	if err != nil {
		return err
	}
	defer src.Close()
	info, err := src.Stat()
	if err != nil {
		return err
	}
	_ = os.Remove(to)
	dst, err := os.OpenFile(to, os.O_WRONLY|os.O_CREATE|os.O_EXCL, info.Mode().Perm())
	if err != nil {
		return err
	}
	_, err = io.Copy(dst, src)
	return errors.Join(err, os.Chtimes(to, info.ModTime(), info.ModTime()), dst.Sync(), dst.Close())
}
