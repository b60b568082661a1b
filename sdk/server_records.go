package sdk

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"os"

	"github.com/xflow-etl/xflow/sdk/wire"
	"github.com/xflow-etl/xflow/sdk/wire/heap"
)

// asides collects what an instance sets aside during a call.
type asides struct {
	list []*wire.Aside
	// file and rows stand in for what a parser and a formatter leave out.
	file *File
	rows *Rows
}

func (s *asides) add(a Aside) error {
	b := Batch{Parts: a.Parts}
	if from := cmp.Or(a.Rows, s.rows); len(a.Parts) == 0 && from == nil {
		return errors.New("what is set aside needs Rows or Parts")
	} else if len(a.Parts) == 0 {
		one := from.Like()
		one.File, one.First, one.Last = cmp.Or(one.File, s.file), false, false
		one.Append(a.Row)
		b.Rows = []*Rows{one}
	}
	heap.Trim(b.size())
	data, err := b.Bytes()
	if err != nil {
		return err
	}
	// A call may set many small rows aside, and each would keep its spare capacity.
	if len(data) <= heap.Large {
		data = bytes.Clone(data)
	}
	s.list = append(s.list, &wire.Aside{
		Batch: data, Reason: validText(a.Reason.Error()), Column: validText(a.Column), Again: a.Again, Foreign: a.Foreign,
	})
	return nil
}

func (s *asides) take() []*wire.Aside {
	list := s.list
	s.list = nil
	heap.Trim(wire.LargestAside(list))
	return list
}

// begin starts a call on the instance, which end ends. A call that xflow has given up may
// get here after Close, and must not run beside the instance that has taken its place.
func (in *instance) begin() error {
	in.serial.Lock()
	if in.closed {
		in.serial.Unlock()
		return errors.New("the instance is closed")
	}
	*in.aside = asides{}
	return nil
}

// note counts a payload of the call, so that end knows whether it has left much garbage.
func (in *instance) note(size int) { in.largest = max(in.largest, size) }

func (in *instance) end() {
	heap.Trim(in.largest)
	in.largest = 0
	in.serial.Unlock()
}

func (s *server) batchOf(p *wire.Payload, origin string) (*Batch, error) {
	data, err := s.memory.Bytes(p)
	if err != nil {
		return nil, err
	}
	b, err := ReadBatch(data)
	if err == nil {
		b.Origin = origin
	}
	return b, err
}

func (s *server) payloadOf(in *instance, b *Batch, room, input *wire.Region) (*wire.Payload, error) {
	size := b.size()
	in.note(size)
	heap.Trim(size)
	out, err := newOutput(s.memory, room, input)
	if err != nil {
		return nil, err
	}
	if _, err := b.WriteTo(out); err != nil {
		return nil, err
	}
	return out.payload(), nil
}

func (s *server) Apply(ctx context.Context, req *wire.ApplyRequest) (*wire.ApplyReply, error) {
	in, transform, err := lookup[Transform](s, req.Instance)
	if err != nil {
		return nil, err
	}
	b, err := s.batchOf(req.Batch, req.Origin)
	if err != nil {
		return nil, err
	}
	if err := in.begin(); err != nil {
		return nil, err
	}
	defer in.end()
	in.note(req.Batch.Size())
	if b, err = transform.Apply(ctx, b); err != nil {
		return nil, err
	}
	out, err := s.payloadOf(in, cmp.Or(b, &Batch{}), req.Room, req.Batch.GetRegion())
	return &wire.ApplyReply{Batch: out, Aside: in.aside.take()}, err
}

func (s *server) Parse(stream wire.Plugin_ParseServer) error {
	req, err := stream.Recv()
	if err != nil {
		return err
	}
	in, parser, err := lookup[Parser](s, req.Instance)
	if err != nil {
		return err
	}
	head, err := ReadBatch(req.Batch)
	if err != nil || len(head.Parts) != 1 {
		return cmp.Or(err, errors.New("the first request must give one file"))
	}
	file := head.Parts[0].File
	var content io.ReaderAt = bytes.NewReader(head.Parts[0].Data)
	if len(req.Path) > 0 {
		f, err := os.Open(string(req.Path))
		if err != nil {
			return err
		}
		defer f.Close()
		content = f
	}
	if err := in.begin(); err != nil {
		return err
	}
	defer in.end()
	in.aside.file = &file

	// As in Read, the next request is awaited only when its room is needed.
	next := req
	err = parser.Parse(stream.Context(), file, io.NewSectionReader(content, 0, file.Size), req.Cursor, func(rows *Rows, cursor []byte) (err error) {
		if next == nil {
			if next, err = stream.Recv(); err != nil {
				return err
			}
		}
		reply := &wire.ParseReply{Cursor: cursor, Aside: in.aside.take()}
		if reply.Batch, err = s.payloadOf(in, &Batch{Rows: []*Rows{rows}}, next.Room, nil); err != nil {
			return err
		}
		next = nil
		return stream.Send(reply)
	})
	if err == nil && len(in.aside.list) > 0 {
		err = stream.Send(&wire.ParseReply{Aside: in.aside.take()})
	}
	return err
}
