package wire

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"

	"google.golang.org/protobuf/proto"
)

// BatchVersion is the format of a batch's layout.
const BatchVersion = 1

// HintPrefix starts the name of an attribute that a reader may ignore.
const HintPrefix = "hint."

// HintCaptured is the attribute of a table that says whether its records come from a database.
const HintCaptured = HintPrefix + "captured"

const (
	batchMagic  = "XFB"
	batchPrefix = len(batchMagic) + 1 + 4
)

// Head returns the start of a batch, up to its data.
func (x *BatchIndex) Head() ([]byte, error) {
	head, err := proto.MarshalOptions{Deterministic: true}.MarshalAppend(append([]byte(batchMagic), BatchVersion, 0, 0, 0, 0), x)
	if err != nil {
		return nil, fmt.Errorf("batch index: %w", err)
	}
	binary.BigEndian.PutUint32(head[batchPrefix-4:], uint32(len(head)-batchPrefix))
	return head, nil
}

// ReadIndex returns a batch's index, and its data unchecked.
func ReadIndex(data []byte) (index *BatchIndex, rest []byte, err error) {
	if len(data) < batchPrefix || !bytes.HasPrefix(data, []byte(batchMagic)) {
		return nil, nil, errors.New("not a batch")
	}
	if v := data[len(batchMagic)]; v != BatchVersion {
		return nil, nil, fmt.Errorf("batch has format version %d; this build reads version %d", v, BatchVersion)
	}
	size, data := binary.BigEndian.Uint32(data[batchPrefix-4:]), data[batchPrefix:]
	if uint64(size) > uint64(len(data)) {
		return nil, nil, errors.New("batch is cut short in its index")
	}
	index = new(BatchIndex)
	if err := proto.Unmarshal(data[:size], index); err != nil {
		return nil, nil, fmt.Errorf("batch index: %w", err)
	}
	return index, data[size:], nil
}

// IndexBytes returns a batch's index undecoded, or nil if data is too short to have it.
func IndexBytes(data []byte) []byte {
	if len(data) < batchPrefix {
		return nil
	}
	size := binary.BigEndian.Uint32(data[batchPrefix-4:])
	if uint64(size) > uint64(len(data)-batchPrefix) {
		return nil
	}
	return data[batchPrefix:][:size]
}
