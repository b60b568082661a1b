package logfeed

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/xflow-etl/xflow/internal/disk"
	"github.com/xflow-etl/xflow/plugins/kit/db/conflict"
	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/sdk"
)

// noteName is that of the file which holds a block's [note].
const noteName = "captures-1.json"

// A note says what a block captures. It is written before anything is made on the server, so it also
// shows that something may be there.
type note struct {
	// Database is an ID of [tables.Dialect.Address].
	Database string         `json:"database"`
	Leg      conflict.Trail `json:"leg"`
	Tables   []string       `json:"tables"`
	// Limit is [Options.Limit], which still holds while another mode takes over.
	Limit int64 `json:"limit,omitempty"`
	// Fresh is set if the server kept no log for the block when its set-up began.
	Fresh bool `json:"fresh,omitempty"`
}

func readNote(folder fs.FS, path string) (n note, err error) {
	text, err := fs.ReadFile(folder, path)
	if err == nil {
		err = json.Unmarshal(text, &n)
	}
	if err != nil {
		return n, fmt.Errorf("read %s in the node's state: %w", path, err)
	}
	return n, nil
}

// lastNote returns the block's, which is zero if it has none that can be read.
func lastNote(env *sdk.Env) note {
	if !noted(env) {
		return note{}
	}
	n, _ := readNote(os.DirFS(env.DataDir), noteName)
	return n
}

// settingUp reports whether an earlier try at the block's set-up found no log kept for it.
func settingUp(env *sdk.Env) (bool, error) {
	if !noted(env) {
		return false, nil
	}
	n, err := readNote(os.DirFS(env.DataDir), noteName)
	return n.Fresh, err
}

func writeNote(at *site, fresh bool) error {
	env := at.block.env
	if env.DataDir == "" {
		return nil
	}
	n := note{Database: tables.ID(at.block.dialect.Address), Leg: conflict.Leg(env.Pipeline, env.Node), Limit: at.block.options.Limit, Fresh: fresh}
	if before := lastNote(env); n.Limit > 0 && before.Database != "" && before.Database != n.Database {
		env.Log.Warn("the block has another address; if the old one is another database, drop the block's replication slot there, "+
			"or it will keep that server's log", "starts_with", at.block.name)
	}
	for _, t := range at.followed {
		n.Tables = append(n.Tables, t.Local.Name)
	}
	text, err := json.Marshal(n)
	if err != nil {
		return err
	}
	path := filepath.Join(env.DataDir, noteName)
	if stored, _ := os.ReadFile(path); slices.Equal(stored, text) {
		return nil
	}
	if err := os.MkdirAll(env.DataDir, 0o700); err != nil {
		return err
	}
	return disk.Replace(path, text)
}

// noted reports whether a block has read the log, and has not been removed from the server since.
func noted(env *sdk.Env) bool {
	_, err := os.Stat(filepath.Join(env.DataDir, noteName))
	return env.DataDir != "" && err == nil
}

func removeNote(env *sdk.Env) error {
	if !noted(env) {
		return nil
	}
	return os.Remove(filepath.Join(env.DataDir, noteName))
}
