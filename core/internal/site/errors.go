package site

import "fmt"

// A UsageError is a mistake in the files or the arguments, which running again would not mend.
type UsageError struct{ Err error }

func (e UsageError) Error() string { return e.Err.Error() }

func (e UsageError) Unwrap() error { return e.Err }

func usageError(format string, args ...any) error { return UsageError{fmt.Errorf(format, args...)} }
