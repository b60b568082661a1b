package carry

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/xflow-etl/xflow/sdk"
)

const (
	labelMark    = "XFLOW-ATTRIBUTES "
	labelVersion = "1"
)

// A Label holds all the attributes of one batch, in the order of its description. It
// is written as a line of ASCII before what a protocol made of that batch.
type Label []sdk.Attributes

// LabelOf returns the label of b.
func LabelOf(b *sdk.Batch) Label {
	label := Label{}
	for attributes := range ofBatch(b) {
		label = append(label, *attributes)
	}
	return label
}

// Labelled reports whether data starts as a label does.
func Labelled(data []byte) bool { return bytes.HasPrefix(data, []byte(labelMark)) }

// Before returns the label's line followed by body, inverted. A lenient protocol might
// otherwise skip the line and read the body, at a node that knows no labels.
func (l Label) Before(body []byte) []byte {
	line := bytes.NewBufferString(labelMark + labelVersion + " ")
	encoder := json.NewEncoder(line)
	encoder.SetEscapeHTML(false)
	// Neither attributes nor a buffer can fail. Encode ends the line.
	_ = encoder.Encode(l)
	return appendInverted(line.Bytes(), body)
}

func appendInverted(dst, data []byte) []byte {
	dst = slices.Grow(dst, len(data))
	for _, c := range data {
		dst = append(dst, ^c)
	}
	return dst
}

// CutLabel undoes [Label.Before] for data that is [Labelled]. Its errors are marked [sdk.Bad].
func CutLabel(data []byte) (label Label, body []byte, err error) {
	line, body, whole := bytes.Cut(data[len(labelMark):], []byte("\n"))
	if !whole {
		return nil, nil, sdk.Bad(errors.New("the line of attributes is cut short"))
	}
	version, list, _ := bytes.Cut(line, []byte(" "))
	if string(version) != labelVersion {
		return nil, nil, sdk.Bad(fmt.Errorf("the line of attributes has format version %.20q; this build reads version %s", version, labelVersion))
	}
	if err := json.Unmarshal(list, &label); err != nil {
		return nil, nil, sdk.Bad(fmt.Errorf("the line of attributes: %w", err))
	}
	return label, appendInverted(nil, body), nil
}

// Attach gives b, as the protocol has decoded it, its attributes. Its error is marked [sdk.Bad].
func (l Label) Attach(b *sdk.Batch) error {
	places := slices.Collect(ofBatch(b))
	if len(places) != len(l) {
		return sdk.Bad(fmt.Errorf("the protocol gave back %d files, runs, tables and columns, but was given %d, so their attributes cannot be put back", len(places), len(l)))
	}
	for i, place := range places {
		*place = l[i]
	}
	return nil
}
