package status

import (
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/xflow-etl/xflow/core/internal/packet"
	"github.com/xflow-etl/xflow/core/internal/store"
	"github.com/xflow-etl/xflow/internal/pause"
	"github.com/xflow-etl/xflow/sdk"
)

// A node writes liveFile when it has changed. It keeps no heartbeat, which would
// wake the disk; a visitor makes askFile, and the node shows that it is not
// frozen by bringing liveFile and its task log up to date, and removing that.
const (
	liveFile = "live.json"
	askFile  = "live.ask"

	answerPatience = 5 * time.Second
)

// A Sight is what can be seen of one process of a node.
type Sight struct {
	Live
	Running bool
	// Frozen is set if it runs but does not answer, and Mute if it answers but has published nothing.
	Frozen, Mute bool
	// Stored are its stored sending ends, and Aside counts what each place keeps.
	Stored []store.TaskStream
	Aside  map[store.Place]int64
	Doubts []store.Doubt
	Audits []store.AuditSummary
	// Pauses has since when each paused pipeline has been, by its id.
	Pauses map[string]time.Time
}

// A Folder is the state of one process of a node.
type Folder struct {
	Node string
	*store.Store
}

// Visit looks at nodes from another process.
func Visit(ctx context.Context, folders []Folder) ([]Sight, error) {
	deadline := time.Now().Add(answerPatience)
	for _, f := range folders {
		if f.Running() {
			if err := os.WriteFile(filepath.Join(f.Dir(), askFile), nil, 0o600); err != nil {
				return nil, err
			}
		}
	}
	sights := make([]Sight, len(folders))
	for i, f := range folders {
		s := &sights[i]
		for s.Running = f.Running(); s.Running && asked(f.Dir()) && !s.Frozen; s.Running = f.Running() {
			if s.Frozen = time.Now().After(deadline); !pause.For(ctx, 20*time.Millisecond) {
				return nil, ctx.Err()
			}
		}
		text, err := os.ReadFile(filepath.Join(f.Dir(), liveFile))
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
		// It is not synced, so a power cut may leave it torn. The store then says enough.
		if json.Unmarshal(text, &s.Live) != nil {
			s.Live, s.Mute = Live{}, true
		}
		s.Node = f.Node
		if !s.Running {
			// What it last knew of its sources is out of date.
			s.Sources = nil
		}
		if err := s.read(f.Store); err != nil {
			return nil, err
		}
	}
	return sights, nil
}

func asked(dir string) bool {
	_, err := os.Lstat(filepath.Join(dir, askFile))
	return err == nil
}

func (s *Sight) read(from *store.Store) (err error) {
	if s.Stored, err = from.OutStreams(); err != nil {
		return err
	}
	if s.Aside, err = from.AsideCounts(); err != nil {
		return err
	}
	if s.Audits, err = from.AuditSummaries(); err != nil {
		return err
	}
	if s.Pauses, err = from.Pauses().All(); err != nil {
		return err
	}
	s.Doubts, err = from.Doubts()
	return err
}

// storedEnd describes a sending end that no running node speaks for.
func (s *Sight) storedEnd(stream store.TaskStream) End {
	end := End{
		Key: Key{Task: stream.Task, From: s.Node, To: stream.Recipient}, Role: Sender,
		Backlog: Backlog{Packets: int64(stream.Last - stream.Signed), Bytes: stream.Backlog()},
		Receipt: ReceiptTime(stream.Receipt), Copying: stream.Copying, Retired: stream.Retired, Reported: int64(stream.Aside),
	}
	if stream.Oldest != 0 {
		end.Oldest = time.UnixMicro(stream.Oldest)
	}
	return end
}

// ReceiptTime returns when a receipt was signed, or zero if there is none.
func ReceiptTime(receipt []byte) time.Time {
	p, err := packet.Parse(receipt)
	if err != nil {
		return time.Time{}
	}
	return p.Created
}

// IsWire reports whether stages of a kind are undone by the recipient.
func IsWire(kind sdk.Kind) bool {
	return slices.Contains([]sdk.Kind{sdk.KindProtocol, sdk.KindEncode, sdk.KindCompress, sdk.KindEncrypt}, kind)
}
