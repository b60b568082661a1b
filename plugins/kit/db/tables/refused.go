package tables

import "errors"

// FindRefused calls f with items, and after a [Violation] with each half of them, until only
// the items that the database refuses are left. Each of those is given to refused, with the
// error. The session must survive a violation.
func FindRefused[T any](items []T, f func([]T) error, refused func(T, error)) error {
	err := f(items)
	if _, objected := errors.AsType[*Violation](err); !objected {
		return err
	}
	if len(items) <= 1 {
		for _, item := range items {
			refused(item, err)
		}
		return nil
	}
	half := len(items) / 2
	if err := FindRefused(items[:half], f, refused); err != nil {
		return err
	}
	return FindRefused(items[half:], f, refused)
}

// SkipRefused is [FindRefused] for a caller that need not know which items were refused.
func SkipRefused[T any](items []T, f func([]T) error) error {
	return FindRefused(items, f, func(T, error) {})
}
