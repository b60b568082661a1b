package ddl

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
)

// Version is that of the encoding. Any new field or word needs another, since a decoder refuses what it does not know.
const Version = 1

// MaxSize is the most bytes of an encoded description.
const MaxSize = 1 << 20

// maxColumns is more than any engine allows a table.
const maxColumns = 1 << 13

// ErrTooLarge is the error for a description of more than [MaxSize] bytes.
var ErrTooLarge = fmt.Errorf("its description is larger than %d KiB", MaxSize>>10)

type envelope struct {
	Version int    `json:"version"`
	Table   *Table `json:"table"`
}

// Encode returns a valid description as JSON with a version.
func Encode(t *Table) ([]byte, error) {
	if err := t.Validate(); err != nil {
		return nil, err
	}
	return encode(t)
}

func encode(t *Table) ([]byte, error) {
	data, err := json.Marshal(envelope{Version, t})
	if len(data) > MaxSize {
		return nil, ErrTooLarge
	}
	return data, err
}

// Decode undoes [Encode], and validates the result.
func Decode(data []byte) (*Table, error) {
	t, err := decode(data)
	if err == nil {
		err = t.Validate()
	}
	if err != nil {
		return nil, err
	}
	return t, nil
}

func decode(data []byte) (*Table, error) {
	if len(data) > MaxSize {
		return nil, ErrTooLarge
	}
	var head struct{ Version int }
	if err := json.Unmarshal(data, &head); err != nil {
		return nil, err
	}
	if head.Version != Version {
		return nil, fmt.Errorf("it is of version %d, and this xflow reads version %d; upgrade this node", head.Version, Version)
	}
	var e envelope
	if err := decodeStrictly(data, &e); err != nil {
		return nil, err
	}
	if e.Table == nil {
		return nil, errors.New("it has no table")
	}
	if len(e.Table.Columns) > maxColumns {
		return nil, ErrTooLarge
	}
	return e.Table, nil
}

func decodeStrictly(data []byte, into any) error {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(into); err != nil {
		return err
	}
	if decoder.InputOffset() < int64(len(bytes.TrimSpace(data))) {
		return errors.New("something follows its end")
	}
	return nil
}
