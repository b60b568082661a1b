package conform

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/xflow-etl/xflow/sdk"
	"github.com/xflow-etl/xflow/sdk/wire/host"
)

// sizes lie at the edges of cipher blocks, common buffers, gRPC's default limit
// on a message, and what fits shared memory.
var sizes = []int{0, 1, 2, 3, 15, 16, 17, 255, 256, 4096, 65535, 65536, 65537, 1<<20 + 1, 8<<20 + 1}

// A stage is a protocol or a codec.
type stage struct {
	*subject
	key, aad []byte
}

func (s *subject) stageChecks() []check {
	st := stage{subject: s}
	var checks []check
	if s.kind() == sdk.KindEncrypt {
		st.key, st.aad = noise(32), []byte("header")
		checks = []check{{"encrypts", st.encrypts}}
	}
	if s.kind() == sdk.KindProtocol {
		checks = []check{{"keeps attributes", st.keepsAttributes}}
	}
	s.exercise = func(ctx context.Context, in *host.Instance) error {
		_, err := st.encode(ctx, in, st.sample(100))
		return err
	}
	return append([]check{{"round trips", st.roundTrips}, {"decodes elsewhere", st.elsewhere}, {"damaged input", st.damaged}, {"cancellation", st.cancelled}}, checks...)
}

func (s stage) encode(ctx context.Context, in *host.Instance, data []byte) ([]byte, error) {
	return borrowing(ctx, in, data, func(d host.Data) (host.Data, error) { return in.Encode(ctx, d, s.key, s.aad) })
}

func (s stage) decode(ctx context.Context, in *host.Instance, data []byte) ([]byte, error) {
	return borrowing(ctx, in, data, func(d host.Data) (host.Data, error) { return in.Decode(ctx, d, s.key, s.aad) })
}

// decoder returns an instance as a receiver opens it.
func (s stage) decoder() *host.Instance {
	return s.open(func(spec *host.Spec) { spec.Settings, spec.DecodeOnly = nil, true })
}

// sample returns input that holds size bytes of text.
func (s stage) sample(size int) []byte {
	if s.kind() != sdk.KindProtocol {
		return prose(size)
	}
	return layout(&sdk.Batch{Parts: []sdk.Part{wholeFile(Sample{"a.txt", prose(size)})}, Rows: []*sdk.Rows{plainRows("row", 1, 3)}})
}

func layout(b *sdk.Batch) []byte {
	// Only a run whose columns were added to after its rows can fail.
	data, _ := b.Bytes()
	return data
}

func (s stage) roundTrips(ctx context.Context) error {
	var inputs []Sample
	if s.kind() == sdk.KindProtocol {
		for _, b := range awkwardBatches() {
			inputs = append(inputs, Sample{fmt.Sprintf("a batch of %d parts and %d runs", len(b.Parts), len(b.Rows)), layout(b)})
		}
	} else {
		for _, size := range sizes {
			inputs = append(inputs, Sample{fmt.Sprintf("%d bytes of text", size), prose(size)})
			if size < 2<<20 {
				inputs = append(inputs, Sample{fmt.Sprintf("%d random bytes", size), noise(size)}, Sample{fmt.Sprintf("%d zero bytes", size), make([]byte, size)})
			}
		}
	}
	sender, receiver := s.open(), s.decoder()
	for _, input := range inputs {
		if err := s.roundTrip(ctx, sender, receiver, input.Data); err != nil {
			return fmt.Errorf("%s: %w", input.Name, err)
		}
	}
	return nil
}

func (s stage) roundTrip(ctx context.Context, sender, receiver *host.Instance, input []byte) error {
	encoded, err := s.encode(ctx, sender, input)
	if err != nil {
		return fmt.Errorf("encode: %w", err)
	}
	return s.decodesTo(ctx, receiver, encoded, input)
}

func (s stage) decodesTo(ctx context.Context, receiver *host.Instance, encoded, want []byte) error {
	got, err := s.decode(ctx, receiver, encoded)
	switch {
	case err != nil:
		return fmt.Errorf("decode, which has no settings: %w", err)
	case bytes.Equal(got, want):
		return nil
	case s.kind() != sdk.KindProtocol:
		return fmt.Errorf("decode, which has no settings, gave %d bytes that differ from byte %d on", len(got), commonPrefix(got, want))
	}
	gotBatch, errGot := sdk.ReadBatch(got)
	wantBatch, errWant := sdk.ReadBatch(want)
	if err = errors.Join(errGot, errWant); err == nil {
		err = differ(lines(Dump(gotBatch)), lines(Dump(wantBatch)))
	}
	if err != nil {
		return fmt.Errorf("it does not decode to the same batch: %w", err)
	}
	return nil
}

// elsewhere decodes in another process and another order, as a receiver may.
func (s stage) elsewhere(ctx context.Context) error {
	sender := s.open()
	var inputs, outputs [][]byte
	for _, size := range []int{300, 5000, 20} {
		encoded, err := s.encode(ctx, sender, s.sample(size))
		if err != nil {
			return fmt.Errorf("encode: %w", err)
		}
		inputs, outputs = append(inputs, s.sample(size)), append(outputs, encoded)
	}
	s.program.Kill()
	receiver := s.decoder()
	for i, encoded := range slices.Backward(outputs) {
		if err := s.decodesTo(ctx, receiver, encoded, inputs[i]); err != nil {
			return fmt.Errorf("each packet must hold all that decoding needs, but in a new process: %w", err)
		}
	}
	return nil
}

// damaged asks only an encrypt stage to find all damage; a packet's digest does that for the others.
func (s stage) damaged(ctx context.Context) error {
	input, receiver := s.sample(1000), s.decoder()
	encoded, err := s.encode(ctx, s.open(), input)
	if err != nil {
		return fmt.Errorf("encode: %w", err)
	}
	for _, d := range damages(encoded) {
		got, err := s.decode(ctx, receiver, d.Data)
		switch {
		case err != nil:
			err = s.refusal(d.Name, err)
		case s.kind() == sdk.KindEncrypt:
			err = fmt.Errorf("it accepted %s; an encrypt stage must authenticate", d.Name)
		case s.kind() == sdk.KindProtocol:
			if _, err = sdk.ReadBatch(got); err != nil {
				err = fmt.Errorf("%s decoded to no batch: %w", d.Name, err)
			}
		}
		if err != nil {
			return err
		}
	}
	if err := s.decodesTo(ctx, receiver, encoded, input); err != nil {
		return fmt.Errorf("sound input after damaged input: %w", err)
	}
	return nil
}

func (s stage) cancelled(ctx context.Context) error {
	sender, input := s.open(), s.sample(2<<20)
	err := s.cancelSoon(ctx, sender, func(ctx context.Context) error {
		_, err := s.encode(ctx, sender, input)
		return err
	})
	if err == nil {
		err = s.roundTrip(ctx, sender, s.decoder(), s.sample(1000))
	}
	if err != nil {
		return fmt.Errorf("after a call that was given up: %w", err)
	}
	return s.stopped()
}

func (s stage) encrypts(ctx context.Context) error {
	input, receiver := noise(64), s.decoder()
	encoded, err := s.encode(ctx, s.open(), input)
	if err != nil {
		return fmt.Errorf("encode: %w", err)
	}
	if bytes.Contains(encoded, input[16:32]) {
		return errors.New("its output holds its input in the clear")
	}
	for what, other := range map[string]stage{"another key": {s.subject, prose(32), s.aad}, "other data to authenticate": {s.subject, s.key, []byte("forged")}} {
		if _, err := other.decode(ctx, receiver, encoded); err == nil {
			return fmt.Errorf("it decodes with %s", what)
		} else if err := s.refusal("decoding with "+what, err); err != nil {
			return err
		}
	}
	return nil
}
