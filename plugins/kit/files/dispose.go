package files

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
)

// A disposer deletes or archives files, as `after` says.
type disposer struct {
	store        Store
	after, ready string
}

// dispose takes name away only if it is still the version that was sent, and may
// be repeated. removed reports whether the file has left its name for good.
func (d disposer) dispose(ctx context.Context, name string, sent stamp) (removed bool, err error) {
	if renamer, ok := d.store.(Renamer); ok {
		return d.claimAndRemove(ctx, renamer, name, sent)
	}
	if due, err := d.isDue(ctx, name, sent); !due {
		return false, err
	}
	if err := d.removeMarker(ctx, name); err != nil {
		return false, err
	}
	err = d.remove(ctx, name, name, sent.Tag)
	if errors.Is(err, ErrChanged) || gone(err) {
		return false, nil
	}
	// After an error the file may be gone all the same, and must then not pass for one that was left.
	return true, err
}

// isDue reports whether a file is as it was sent, and free to go.
func (d disposer) isDue(ctx context.Context, name string, sent stamp) (bool, error) {
	if d.after == afterKeep {
		return false, nil
	}
	info, err := d.store.Stat(ctx, name)
	switch {
	case gone(err):
		return false, nil
	case err != nil:
		return false, err
	case stampOf(info) != sent:
		return false, nil
	case beingWritten(d.store, name):
		return false, fmt.Errorf("%s has arrived, but stays while a program has it open for writing", d.store.Location(name))
	}
	return true, nil
}

// claimAndRemove hides the file first, so that nothing can open it between the check
// and the removal. The claim's name follows from the token, so a retry finds it.
func (d disposer) claimAndRemove(ctx context.Context, renamer Renamer, name string, sent stamp) (removed bool, err error) {
	claim := path.Join(path.Dir(name), ownPrefix+"-claimed-"+sent.id(name))
	if _, err := d.store.Stat(ctx, claim); gone(err) {
		if due, err := d.isDue(ctx, name, sent); !due {
			return false, err
		}
		if err := renamer.Rename(ctx, name, claim); gone(err) {
			return false, nil
		} else if err != nil {
			return false, err
		}
	}
	busy := beingWritten(d.store, claim)
	info, err := d.store.Stat(ctx, claim)
	if err != nil {
		return false, err
	}
	now := stampOf(info)
	now.Changed = sent.Changed
	if now != sent || busy || d.after == afterKeep {
		return false, d.putBack(ctx, renamer, claim, name)
	}
	if err := d.removeLoneMarker(ctx, name); err != nil {
		return true, err
	}
	return true, d.remove(ctx, claim, name, sent.Tag)
}

// removeLoneMarker leaves a marker that is beside a newer file of this name, as it is that file's.
func (d disposer) removeLoneMarker(ctx context.Context, name string) error {
	if d.ready == "" {
		return nil
	}
	if _, err := d.store.Stat(ctx, name); !gone(err) {
		return err
	}
	return d.removeMarker(ctx, name)
}

// putBack gives a claimed file its name again, or a numbered one if that is taken.
func (d disposer) putBack(ctx context.Context, renamer Renamer, claim, name string) error {
	for n := 1; ; n++ {
		to := numbered(name, n)
		if _, err := d.store.Stat(ctx, to); gone(err) {
			return renamer.Rename(ctx, claim, to)
		} else if err != nil {
			return err
		}
	}
}

// The assertions below hold, since [NewSource] has checked the store's abilities.

func (d disposer) removeMarker(ctx context.Context, name string) error {
	if d.ready == "" {
		return nil
	}
	if err := d.store.(Remover).Remove(ctx, name+d.ready, ""); !gone(err) && !errors.Is(err, ErrChanged) {
		return err
	}
	return nil
}

// remove deletes the file from, or archives it under name or a numbered one.
func (d disposer) remove(ctx context.Context, from, name, tag string) error {
	if d.after != afterArchive {
		return d.store.(Remover).Remove(ctx, from, tag)
	}
	for n := 1; ; n++ {
		if err := d.store.(Archiver).Archive(ctx, from, numbered(name, n), tag); !errors.Is(err, fs.ErrExist) {
			return err
		}
	}
}
