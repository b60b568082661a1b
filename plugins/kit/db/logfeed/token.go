package logfeed

import (
	"bytes"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync"
)

// A token is its prefix, and then its start, offset and detail with a space between each.
const tokenPrefix = "log 1:"

var errToken = errors.New("a position in the log is damaged")

// A token says that a position is durable.
type token struct {
	// started tells the log from any that the block read before it. See [position.Started].
	started int64
	at      Position
}

func (t token) bytes() []byte {
	return fmt.Appendf(nil, "%s%d %d %s", tokenPrefix, t.started, t.at.Offset, t.at.Detail)
}

func readToken(data []byte) (t token, ours bool, err error) {
	text, ours := bytes.CutPrefix(data, []byte(tokenPrefix))
	if !ours {
		return t, false, nil
	}
	fields := strings.SplitN(string(text), " ", 3)
	if len(fields) < 3 {
		return t, true, errToken
	}
	t.at.Detail = fields[2]
	if t.started, err = strconv.ParseInt(fields[0], 10, 64); err != nil {
		return t, true, errToken
	}
	if t.at.Offset, err = strconv.ParseUint(fields[1], 10, 64); err != nil {
		return t, true, errToken
	}
	return t, true, nil
}

// A confirmer passes durable positions to whichever stream is open.
type confirmer struct {
	mu      sync.Mutex
	durable token
	// stream, unless it is nil, reads the log that began at started.
	stream  Stream
	started int64
}

func (c *confirmer) confirm(t token) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if t.started == c.durable.started && t.at.Offset <= c.durable.at.Offset {
		return
	}
	c.durable = t
	c.pass()
}

// attach is given each stream once it is open, and nil before it is closed.
func (c *confirmer) attach(s Stream, started int64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.stream, c.started = s, started
	c.pass()
}

func (c *confirmer) pass() {
	if c.stream != nil && c.started == c.durable.started {
		c.stream.Confirm(c.durable.at)
	}
}
