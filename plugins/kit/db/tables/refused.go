package tables

import "errors"

// SkipRefused calls f with items, and after an [Objection] with each half of them, until
// only the items that the database refuses are left out. The session must survive an objection.
func SkipRefused[T any](items []T, f func([]T) error) error {
	err := f(items)
	if _, refused := errors.AsType[*Objection](err); !refused {
		return err
	}
	if len(items) <= 1 {
		return nil
	}
	half := len(items) / 2
	if err := SkipRefused(items[:half], f); err != nil {
		return err
	}
	return SkipRefused(items[half:], f)
}
