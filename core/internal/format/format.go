// Package format turns a stream's records into files for a sink. It keeps a
// file's records on disk until its last has come, has a formatter write them,
// and loads the result in parts, each step safe to repeat after a crash.
package format

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/xflow-etl/xflow/core/internal/service"
	"github.com/xflow-etl/xflow/core/internal/store"
	"github.com/xflow-etl/xflow/sdk"
	"github.com/xflow-etl/xflow/sdk/wire"
)

// A Load is a sink that gets records as files.
type Load struct {
	Store     *store.Store
	Formatter *service.Instance
	Extension string
	// Dir is a folder of the load's own, and Name is unique at its node.
	Dir, Name  string
	BatchBytes int
	// Write gives the sink a batch, which it must not keep.
	Write func(ctx context.Context, m sdk.Mark, origin string, batch service.Data) ([]*wire.Aside, error)
}

// Note turns what the formatter or the sink has set aside into changes, and commits them.
type Note func(kind sdk.Kind, list []*wire.Aside, commit func(*store.AsideChanges) error) error

// A packet is one packet on its way through a Load.
type packet struct {
	*Load
	mark   sdk.Mark
	origin string
	dir    string
	note   Note
	state  store.Formatting
	layout layout
}

// Apply takes the runs of one packet, and returns how many items it has set aside.
func (l *Load) Apply(ctx context.Context, m sdk.Mark, origin string, runs []*sdk.Rows, note Note) (aside int, err error) {
	p := &packet{Load: l, mark: m, origin: origin, dir: filepath.Join(l.Dir, hash(m.Stream)), note: note}
	if p.state, err = l.Store.Formatting(l.Name + " " + m.Stream); err != nil {
		return 0, err
	}
	if p.state.Epoch == m.Epoch && p.state.Seq == m.Seq {
		err = json.Unmarshal(p.state.Layout, &p.layout)
	} else {
		err = p.prepare(ctx, runs)
	}
	if err == nil {
		err = p.forget(runs)
	}
	if err == nil {
		err = p.load(ctx)
	}
	return p.state.Aside, err
}

// prepare spools the runs, and formats the files that they end.
func (p *packet) prepare(ctx context.Context, runs []*sdk.Rows) error {
	ended, err := p.spool(runs)
	if err != nil {
		return err
	}
	next := store.Formatting{Name: p.state.Name, Epoch: p.mark.Epoch, Seq: p.mark.Seq}
	if p.state.Epoch == p.mark.Epoch {
		next.Base = p.state.Base + p.state.Done
	}
	p.state = next
	if len(ended) == 0 {
		if slices.ContainsFunc(runs, func(r *sdk.Rows) bool { return r.First }) {
			// It starts while the rest of the file is on its way. A fault shows when it is used.
			_ = p.Formatter.Open(ctx)
		}
		return nil
	}
	aside, err := p.format(ctx, ended)
	if err != nil {
		return err
	}
	if p.state.Layout, err = json.Marshal(p.layout); err != nil {
		return err
	}
	return p.save(sdk.KindFormat, aside)
}

func (p *packet) save(kind sdk.Kind, aside []*wire.Aside) error {
	return p.note(kind, aside, func(changes *store.AsideChanges) error {
		p.state.Aside += len(changes.Added)
		return p.Store.SaveFormatting(p.state, changes)
	})
}

// load gives the sink the batches that it has not had.
func (p *packet) load(ctx context.Context) error {
	batches := p.layout.batches()
	if p.state.Done < uint64(len(batches)) {
		output, err := os.Open(p.outputPath())
		if errors.Is(err, os.ErrNotExist) {
			return sdk.Lost(fmt.Errorf("the formatted file %s has gone", p.outputPath()))
		} else if err != nil {
			return err
		}
		defer output.Close()
		for data, err := range p.readAhead(output, batches[p.state.Done:]) {
			if err != nil {
				return err
			}
			m := sdk.Mark{Stream: p.mark.Stream, Epoch: p.mark.Epoch, Seq: p.state.Base + p.state.Done + 1}
			aside, err := p.Write(ctx, m, p.origin, service.Data{Bytes: data})
			if err != nil {
				return err
			}
			p.state.Done++
			if err := p.save(sdk.KindLoad, aside); err != nil {
				return err
			}
		}
	}
	_ = os.Remove(p.outputPath())
	return nil
}

func hash(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:12])
}
