package link

import (
	"encoding/json"
	"fmt"

	"github.com/xflow-etl/xflow/core/internal/delivery"
	"github.com/xflow-etl/xflow/core/internal/packet"
	"github.com/xflow-etl/xflow/core/internal/route"
)

// A NoStreamError is the refusal of a packet that is sound, but that the files here do not allow.
type NoStreamError struct {
	Task, From, To string
}

func (e NoStreamError) Error() string {
	return fmt.Sprintf("the configuration here has no stream of %q from %q to %q", e.Task, e.From, e.To)
}

// Check returns the packet in a message, if its layout, signature and digests are sound.
// With an error it may still return the packet, for the log.
func (f *Files) Check(message []byte) (*packet.Packet, error) {
	p, err := packet.Parse(message)
	if err != nil {
		return nil, err
	}
	key, err := f.Ring.Key(p.Signer, p.KeyID)
	if err != nil {
		return p, fmt.Errorf("its signer is unknown: %w", err)
	}
	return p, p.Verify(key)
}

// StreamOf returns the stream on which a checked packet may travel to a recipient.
func (f *Files) StreamOf(p *packet.Packet, recipient string) (*route.Stream, error) {
	from, to := p.Signer, recipient
	if p.Kind.Backward() {
		from, to = to, from
	}
	s := f.Routes.Find(p.Task, from, to)
	if s == nil {
		return nil, NoStreamError{Task: p.Task, From: from, To: to}
	}
	origin := p.Signer
	if p.Kind == packet.Data {
		origin = s.Origin
	}
	if p.Origin != origin {
		return nil, fmt.Errorf("%q may not send data as from %q", p.Signer, p.Origin)
	}
	return s, nil
}

// OpenReceipt returns the receipt in a checked packet. Its reason is empty unless that is
// sealed to one of this node's keys.
func (f *Files) OpenReceipt(p *packet.Packet, me packet.Recipient) (delivery.Receipt, error) {
	reason, _ := p.OpenSecret(me.Secret, f.Self)
	r := delivery.Receipt{Reason: string(reason)}
	if err := json.Unmarshal(p.Content, &r); err != nil {
		return r, fmt.Errorf("its receipt is damaged: %w", err)
	}
	return r, nil
}
