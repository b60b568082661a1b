package cutover

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/xflow-etl/xflow/core/internal/identity"
	"github.com/xflow-etl/xflow/core/internal/verify"
)

const (
	// Version is the format of a report. docs/cutover.md describes it.
	Version = 1
	format  = "xflow cut-over report"
	// signingPrefix keeps a statement's signature from status for anything else.
	signingPrefix = "xflow cut-over statement 1\n"
)

// A Report is the file that a cut-over leaves.
type Report struct {
	Format  string  `json:"format"`
	Version int     `json:"version"`
	Proofs  []Proof `json:"proofs"`
}

// NewReport returns the report of some streams.
func NewReport(proofs []Proof) Report {
	return Report{Format: format, Version: Version, Proofs: proofs}
}

// IsReport reports whether a file is meant as one, and not as a packet.
func IsReport(file []byte) bool {
	return bytes.HasPrefix(bytes.TrimSpace(file), []byte("{")) && bytes.Contains(file, []byte(format))
}

// ReadReport checks only the form. See [Proof.Check].
func ReadReport(file []byte) (Report, error) {
	var head struct {
		Format  string `json:"format"`
		Version int    `json:"version"`
	}
	if err := json.Unmarshal(file, &head); err != nil {
		return Report{}, fmt.Errorf("it is damaged: %w", err)
	}
	if head.Format != format || head.Version != Version {
		return Report{}, fmt.Errorf("it is a %q of version %d; this build reads a %q of version %d", head.Format, head.Version, format, Version)
	}
	var r Report
	if err := json.Unmarshal(file, &r); err != nil {
		return r, fmt.Errorf("it is damaged: %w", err)
	}
	// A member that is unknown or repeated would be read by people, though nobody has signed it.
	if written, err := json.Marshal(r); err != nil || !bytes.Equal(written, compact(file)) {
		return r, errors.New("it has been changed, in more than its white space")
	}
	if len(r.Proofs) == 0 {
		return r, errors.New("it proves nothing")
	}
	return r, nil
}

// A Proof is what the two ends of one stream have signed.
type Proof struct {
	Source Signed `json:"source"`
	Target Signed `json:"target"`
}

// A Signed is a [Statement] as its node wrote it. The signature is of that JSON without white space.
type Signed struct {
	Statement json.RawMessage `json:"statement"`
	Key       string          `json:"key"`
	Signature []byte          `json:"signature"`
}

// A Role is the end of a stream that makes a statement.
type Role string

// The roles.
const (
	Source Role = "source"
	Target Role = "target"
)

// A Subject names one cut-over of one stream. Both of its statements have the same.
type Subject struct {
	ID       string `json:"id"`
	Pipeline string `json:"pipeline"`
	Task     string `json:"task"`
	From     string `json:"from"`
	To       string `json:"to"`
}

// A Statement is what one node has seen in its own database. A node makes none while
// it has anything set aside or in doubt.
type Statement struct {
	Subject
	Role     Role      `json:"role"`
	Time     time.Time `json:"time"`
	Tables   []Table   `json:"tables"`
	Counters []Counter `json:"counters,omitempty"`
	// Answers is, in the source's, the SHA-256 of the target's.
	Answers string `json:"answers,omitempty"`
}

// A Table is one table as one end has read it for one load. Name is the one that travels.
type Table struct {
	Load string `json:"load"`
	Name string `json:"table"`
	verify.Tally
	// Variance is set, in the source's statement, if the rows are equal although the tallies are not.
	Variance Variance `json:"variance,omitempty"`
}

// A Variance is why two tallies of equal rows differ.
type Variance string

// The kinds.
const (
	// Respelled says that the target stores some values in a form of its own, as a UUID in lower case.
	Respelled Variance = "respelled"
	// Shared says that the target rightly has other rows too.
	Shared Variance = "shared"
)

// A Counter is the last id that a column has handed out. At the target it is 0 if the column has no counter.
type Counter struct {
	Load   string `json:"load"`
	Table  string `json:"table"`
	Column string `json:"column"`
	Last   int64  `json:"last"`
}

func sign(s Statement, key *identity.PrivateKey) (Signed, error) {
	s.Time = time.Now().UTC().Truncate(time.Second)
	// This escapes all that any encoder may, so the text survives being passed on and indented.
	text, err := json.Marshal(s)
	if err != nil {
		return Signed{}, err
	}
	return Signed{Statement: text, Key: key.Public.String(), Signature: key.Sign(append([]byte(signingPrefix), text...))}, nil
}

// compact returns JSON without its white space, and nothing for any other text.
func compact(text []byte) []byte {
	var out bytes.Buffer
	_ = json.Compact(&out, text)
	return out.Bytes()
}

func (s Signed) digest() string {
	sum := sha256.Sum256(compact(s.Statement))
	return hex.EncodeToString(sum[:])
}
