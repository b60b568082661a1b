package trigger

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"
)

// A token is its prefix, and then the step from each entry's number to the next, as varints.
// Version 2 has a line between them, with the batch's number and its removals.
// Version 3 has a leftover, as JSON, in place of both.
const (
	tokenPrefix1 = "entries:"
	tokenPrefix2 = "entries 2:"
	tokenPrefix3 = "entries 3:"
)

var errToken = errors.New("a list of captured changes is damaged")

// A token says what to do once a batch is safe in the outbox.
type token struct {
	// batch is 0 in version 1.
	batch int64
	// removals has the tags of the tables that the batch may remove rows from.
	removals []string
	seqs     []int64
	// left, unless its Batch is 0, stands for removals and seqs.
	left leftover
}

func (t token) bytes() []byte {
	if t.left.Batch != 0 {
		text, _ := json.Marshal(t.left) // It has only numbers and names.
		return append([]byte(tokenPrefix3), text...)
	}
	data := fmt.Appendf(nil, "%s%d %s\n", tokenPrefix2, t.batch, strings.Join(t.removals, " "))
	last := int64(0)
	for _, seq := range t.seqs {
		data = binary.AppendVarint(data, seq-last)
		last = seq
	}
	return data
}

// readToken reports whether data is a token of any version.
func readToken(data []byte) (t token, ours bool, err error) {
	if text, ok := bytes.CutPrefix(data, []byte(tokenPrefix3)); ok {
		if json.Unmarshal(text, &t.left) != nil || t.left.Batch <= 0 {
			return t, true, errToken
		}
		t.batch = t.left.Batch
		return t, true, nil
	}
	if text, ok := bytes.CutPrefix(data, []byte(tokenPrefix2)); ok {
		line, list, _ := bytes.Cut(text, []byte("\n"))
		digits, tags, _ := strings.Cut(string(line), " ")
		t.batch, err = strconv.ParseInt(digits, 10, 64)
		if err != nil {
			return t, true, errToken
		}
		t.removals = strings.Fields(tags)
		t.seqs, err = readSeqs(list)
		return t, true, err
	}
	list, ours := bytes.CutPrefix(data, []byte(tokenPrefix1))
	if ours {
		t.seqs, err = readSeqs(list)
	}
	return t, ours, err
}

func readSeqs(list []byte) (seqs []int64, err error) {
	for last := int64(0); len(list) > 0; {
		step, n := binary.Varint(list)
		if n <= 0 {
			return nil, errToken
		}
		last += step
		list = list[n:]
		seqs = append(seqs, last)
	}
	return seqs, nil
}
