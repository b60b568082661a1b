package sdk

import "errors"

// The classes of error. Test for them with [errors.Is].
var (
	ErrBad     = errors.New("bad input")
	ErrInvalid = errors.New("invalid settings")
	ErrLost    = errors.New("earlier data is missing")
)

// Bad marks err as caused by input that can never succeed. Bad(nil) is nil.
func Bad(err error) error { return mark(ErrBad, err) }

// Invalid marks err as caused by wrong settings. Invalid(nil) is nil.
func Invalid(err error) error { return mark(ErrInvalid, err) }

// Lost marks a sink's error as caused by the loss of something that earlier
// batches gave it. The sender answers with a fresh copy. Lost(nil) is nil.
func Lost(err error) error { return mark(ErrLost, err) }

func mark(class, err error) error {
	if err == nil {
		return nil
	}
	return &classed{class: class, err: err}
}

type classed struct{ class, err error }

func (c *classed) Error() string   { return c.err.Error() }
func (c *classed) Unwrap() []error { return []error{c.class, c.err} }
