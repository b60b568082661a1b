// Package packet is the format of what nodes exchange: a signed header of
// fixed length, a recipient list and a body. docs/formats.md specifies it.
package packet

import (
	"bytes"
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/xflow-etl/xflow/core/internal/delivery"
	"github.com/xflow-etl/xflow/core/internal/identity"
	"github.com/xflow-etl/xflow/sdk"
)

// The sizes of the format.
const (
	Version    = 1
	HeaderSize = 2048
	// FragmentSize is the most body that one message carries.
	FragmentSize = 4 << 20
	// MaxStages is the most wire stages of a packet.
	MaxStages = 8
	// MaxName is the most bytes in the name of a node, domain, pipeline or block.
	MaxName = 64
)

// The header's first line is "XFLOW 01 ", the signature in base64, and a newline.
const (
	magic       = "XFLOW "
	signatureAt = len(magic) + 3
	xmlAt       = signatureAt + 88 + 1
)

// A Recipient is one entry of the recipient list.
type Recipient struct {
	Node string `json:"node"`
	delivery.Entry
	// Secret is an encrypted packet's data key, a receipt's reason, or all of an ask
	// or an answer, sealed to each key of the node.
	Secret []Sealed `json:"secret,omitempty"`
}

// A Packet is one message.
type Packet struct {
	Head
	Recipients []Recipient
	Content    []byte

	// raw is the message that Parse was given.
	raw []byte
}

// Describe returns the Section of data.
func Describe(data []byte) Section {
	sum := sha256.Sum256(data)
	return Section{Length: len(data), SHA256: hex.EncodeToString(sum[:])}
}

// DescribeAll is [Describe] for all that r holds.
func DescribeAll(r io.Reader) (Section, error) {
	sum := sha256.New()
	length, err := io.Copy(sum, r)
	return Section{Length: int(length), SHA256: hex.EncodeToString(sum.Sum(nil))}, err
}

// Digest is a packet's name in a stream's chain.
func Digest(event string, body Section) string {
	sum := sha256.Sum256([]byte(event + " " + body.SHA256))
	return hex.EncodeToString(sum[:16])
}

// Seal signs p, and appends the message to dst. p.Body must describe p.Content, with any more that the caller appends.
func (p *Packet) Seal(dst []byte, key *identity.PrivateKey) ([]byte, error) {
	list, err := json.Marshal(p.Recipients)
	if err != nil {
		return nil, err
	}
	head := p.Head
	head.KeyID, head.List = key.Public.ID(), Describe(list)
	text, err := head.text()
	if err != nil {
		return nil, err
	}
	header := bytes.Repeat([]byte{' '}, HeaderSize)
	copy(header, fmt.Sprintf("%s%02d", magic, Version))
	copy(header[xmlAt:], text)
	header[xmlAt-1], header[HeaderSize-1] = '\n', '\n'
	base64.StdEncoding.Encode(header[signatureAt:], key.Sign(signed(header)))
	return append(append(append(dst, header...), list...), p.Content...), nil
}

func (h Head) text() ([]byte, error) {
	h.After = h.Before.undoing()
	text, err := xml.Marshal(h)
	if err == nil && len(text) >= HeaderSize-xmlAt {
		err = fmt.Errorf("the header needs %d bytes of its %d", xmlAt+len(text)+1, HeaderSize)
	}
	return text, err
}

// Fits checks that any packet of a task with these stages has room for its header.
func Fits(task string, stages Stages) error {
	name, largest := strings.Repeat("n", MaxName), Section{Length: sdk.MaxOutput, SHA256: Describe(nil).SHA256}
	_, err := Head{
		Kind: Receipt, Event: NewEvent(), Task: task, Created: time.Unix(0, 1).UTC(), Origin: name, Signer: name,
		KeyID: identity.PublicKey{}.ID(), From: name, To: name, Before: stages,
		List: largest, Body: largest, Whole: &Whole{Section: largest, Offset: sdk.MaxOutput},
	}.text()
	return err
}

// NewEvent returns a fresh event ID. IDs sort by time.
func NewEvent() string { return uuid.Must(uuid.NewV7()).String() }

// signed returns the header without its signature.
func signed(header []byte) []byte {
	return append(bytes.Clone(header[:signatureAt]), header[xmlAt-1:HeaderSize]...)
}

// Parse reads a message's layout. Nothing in the result can be trusted before
// [Packet.Verify]. The result points into message.
func Parse(message []byte) (*Packet, error) {
	if !bytes.HasPrefix(message, []byte(magic)) {
		return nil, errors.New("it is not an xflow packet")
	}
	if len(message) < HeaderSize {
		return nil, fmt.Errorf("it is cut short: %d bytes, where the header alone has %d", len(message), HeaderSize)
	}
	if v, err := strconv.Atoi(string(message[len(magic) : signatureAt-1])); err != nil {
		return nil, errors.New("its header is damaged: the version is not a number")
	} else if v != Version {
		return nil, fmt.Errorf("it has format version %d; this build reads version %d", v, Version)
	}
	p := &Packet{raw: message}
	if err := xml.Unmarshal(message[xmlAt:HeaderSize], &p.Head); err != nil {
		return nil, fmt.Errorf("its header is damaged: %w", err)
	}
	rest := message[HeaderSize:]
	if min(p.List.Length, p.Body.Length) < 0 || max(p.List.Length, p.Body.Length) > sdk.MaxOutput {
		return nil, fmt.Errorf("its header gives a length outside 0 to %d", sdk.MaxOutput)
	}
	if want := p.List.Length + p.Body.Length; want > len(rest) {
		return nil, fmt.Errorf("it is cut short: %d bytes of %d", len(message), HeaderSize+want)
	} else if want < len(rest) {
		return nil, fmt.Errorf("it has %d bytes after its end", len(rest)-want)
	}
	if err := json.Unmarshal(rest[:p.List.Length], &p.Recipients); err != nil {
		return nil, fmt.Errorf("its recipient list is damaged: %w", err)
	}
	p.Content = rest[p.List.Length:]
	return p, nil
}

// Verify checks that a parsed packet is whole, and that key's owner signed it.
func (p *Packet) Verify(key identity.PublicKey) error {
	signature, err := base64.StdEncoding.Strict().DecodeString(string(p.raw[signatureAt : xmlAt-1]))
	if err != nil || len(signature) != ed25519.SignatureSize || !key.Verify(signed(p.raw), signature) {
		return errors.New("its signature does not match its header")
	}
	return p.Check()
}

// Check does what Verify can do without a key.
func (p *Packet) Check() error {
	switch w := p.Whole; {
	case Describe(p.raw[HeaderSize:][:p.List.Length]) != p.List:
		return errors.New("its recipient list does not match the digest in its header")
	case Describe(p.Content) != p.Body:
		return errors.New("its body does not match the digest in its header")
	case !slices.Contains([]Kind{Data, Probe, Receipt, Ask, Answer, Refusal}, p.Kind):
		return fmt.Errorf("it is of kind %q, which this build does not know", p.Kind)
	case w != nil && w.Length > sdk.MaxOutput:
		return fmt.Errorf("it is part of %d bytes, which passes the limit of %d MiB", w.Length, sdk.MaxOutput>>20)
	case w != nil && (w.Offset < 0 || w.Offset >= w.Length || w.Offset%FragmentSize != 0 || p.Body.Length != min(FragmentSize, w.Length-w.Offset)):
		return errors.New("it is a fragment that does not fit its whole")
	case p.Kind == Data && !p.Before.wellFormed():
		return fmt.Errorf("its stages are not one protocol and up to %d others", MaxStages-1)
	}
	return nil
}

func (s Stages) wellFormed() bool {
	for i, st := range s {
		if (st.Kind == sdk.KindProtocol) != (i == 0) {
			return false
		}
	}
	return len(s) > 0 && len(s) <= MaxStages
}

// Raw returns the message that p was parsed from.
func (p *Packet) Raw() []byte { return p.raw }

// XML returns the header's XML as it was received.
func (p *Packet) XML() []byte { return bytes.TrimSpace(p.raw[xmlAt:HeaderSize]) }

// For returns node's entry in the recipient list.
func (p *Packet) For(node string) (Recipient, bool) {
	for _, r := range p.Recipients {
		if r.Node == node {
			return r, true
		}
	}
	return Recipient{}, false
}
