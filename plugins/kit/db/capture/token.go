package capture

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"strconv"
	"strings"
)

// A token is its prefix, and then the step from each entry's number to the next, as varints.
// Version 2 has a line between them, with the batch's number and its removals.
const (
	tokenPrefix1 = "entries:"
	tokenPrefix2 = "entries 2:"
)

var errToken = errors.New("a list of captured changes is damaged")

// A token says what to do once a batch is safe in the outbox.
type token struct {
	// batch is 0 in version 1.
	batch int64
	// removals has the tags of the tables that the batch may remove rows from.
	removals []string
	seqs     []int64
}

func (t token) bytes() []byte {
	data := fmt.Appendf(nil, "%s%d %s\n", tokenPrefix2, t.batch, strings.Join(t.removals, " "))
	last := int64(0)
	for _, seq := range t.seqs {
		data = binary.AppendVarint(data, seq-last)
		last = seq
	}
	return data
}

// readToken reports whether data is a list of entries, and not one of a copy's tokens.
func readToken(data []byte) (t token, ours bool, err error) {
	list, ours := bytes.CutPrefix(data, []byte(tokenPrefix2))
	if ours {
		var line []byte
		line, list, _ = bytes.Cut(list, []byte("\n"))
		digits, tags, _ := strings.Cut(string(line), " ")
		if t.batch, err = strconv.ParseInt(digits, 10, 64); err != nil {
			return t, true, errToken
		}
		t.removals = strings.Fields(tags)
	} else if list, ours = bytes.CutPrefix(data, []byte(tokenPrefix1)); !ours {
		return t, false, nil
	}
	for last := int64(0); len(list) > 0; {
		step, n := binary.Varint(list)
		if n <= 0 {
			return t, true, errToken
		}
		last, list = last+step, list[n:]
		t.seqs = append(t.seqs, last)
	}
	return t, true, nil
}
