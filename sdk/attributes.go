package sdk

import (
	"encoding/binary"
	"fmt"
	"iter"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/xflow-etl/xflow/sdk/wire"
)

// Attributes is an open map from names to texts, for what a [File], a run of
// [Rows], a [Table] or a [Column] has to say beyond its fields. Both may hold any
// bytes. It is a value that never changes: the zero Attributes is empty, and two
// with the same entries are equal.
//
// Start a name with your service code and a dot, as in "s3.etag". If a reader does
// no harm by ignoring it, put "hint." before that. A node of the first release, which
// knows no attributes, takes records with hints, and holds a packet with any other.
type Attributes struct {
	// packed holds each name and then its value, both after their length, in the order of the names.
	packed string
}

// All yields the entries in the order of their names.
func (a Attributes) All() iter.Seq2[string, string] {
	return func(yield func(name, value string) bool) {
		for rest := a.packed; rest != ""; {
			var name, value string
			name, rest = cutPacked(rest)
			value, rest = cutPacked(rest)
			if !yield(name, value) {
				return
			}
		}
	}
}

// Get returns the value of a name, or "" if it has none.
func (a Attributes) Get(name string) string {
	for other, value := range a.All() {
		if other == name {
			return value
		}
	}
	return ""
}

// With returns a with one name set. An empty value removes the name.
func (a Attributes) With(name, value string) Attributes {
	if a.Get(name) == value {
		return a
	}
	entries := maps.Collect(a.All())
	entries[name] = value
	return packAttributes(entries)
}

// String returns the entries in the form of a URL's query, as in "a=1&b=x+y".
func (a Attributes) String() string {
	query := url.Values{}
	for name, value := range a.All() {
		query.Set(name, value)
	}
	return query.Encode()
}

// MarshalText returns what [Attributes.String] does, which is always ASCII.
func (a Attributes) MarshalText() ([]byte, error) { return []byte(a.String()), nil }

// UnmarshalText undoes [Attributes.MarshalText].
func (a *Attributes) UnmarshalText(text []byte) error {
	entries := map[string]string{}
	for entry := range strings.SplitSeq(string(text), "&") {
		query, err := url.ParseQuery(entry)
		if err != nil {
			return fmt.Errorf("attributes: %w", err)
		}
		for name := range query {
			entries[name] = query.Get(name)
		}
	}
	*a = packAttributes(entries)
	return nil
}

// MarshalBinary is [Attributes.MarshalText] for encoders such as encoding/gob, which
// would otherwise refuse every struct that has attributes.
func (a Attributes) MarshalBinary() ([]byte, error) { return a.MarshalText() }

// UnmarshalBinary undoes [Attributes.MarshalBinary].
func (a *Attributes) UnmarshalBinary(data []byte) error { return a.UnmarshalText(data) }

func packAttributes(entries map[string]string) Attributes {
	var packed []byte
	for _, name := range slices.Sorted(maps.Keys(entries)) {
		if value := entries[name]; value != "" {
			packed = appendPacked(appendPacked(packed, name), value)
		}
	}
	return Attributes{string(packed)}
}

func appendPacked(packed []byte, text string) []byte {
	return append(binary.BigEndian.AppendUint32(packed, uint32(len(text))), text...)
}

func cutPacked(packed string) (text, rest string) {
	end := 4 + int(binary.BigEndian.Uint32([]byte(packed[:4])))
	return packed[4:end], packed[end:]
}

func attributesToWire(a Attributes) (list []*wire.Attribute) {
	for name, value := range a.All() {
		list = append(list, &wire.Attribute{Name: []byte(name), Value: []byte(value)})
	}
	return list
}

func attributesFromWire(list []*wire.Attribute) Attributes {
	if len(list) == 0 {
		return Attributes{}
	}
	entries := make(map[string]string, len(list))
	for _, a := range list {
		entries[string(a.Name)] = string(a.Value)
	}
	return packAttributes(entries)
}
