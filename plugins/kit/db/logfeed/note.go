package logfeed

import (
	"os"
	"path/filepath"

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

// readNote returns the one in a block's folder, which is zero if there is none.
func readNote(dir string) (n note, err error) {
	if dir == "" {
		return n, nil
	}
	err = disk.ReadJSON(filepath.Join(dir, noteName), &n)
	return n, err
}

// lastNote returns the block's, which is zero if it has none that can be read.
func lastNote(env *sdk.Env) note {
	n, _ := readNote(env.DataDir)
	return n
}

// settingUp reports whether an earlier try at the block's set-up found no log kept for it.
func settingUp(env *sdk.Env) (bool, error) {
	n, err := readNote(env.DataDir)
	return n.Fresh, err
}

func writeNote(at *site, fresh bool) error {
	env := at.block.env
	if env.DataDir == "" {
		return nil
	}
	n := note{Database: tables.ID(at.block.dialect.Address), Leg: conflict.Leg(env.Pipeline, env.Node), Limit: at.block.options.Limit, Fresh: fresh}
	for _, t := range at.followed {
		n.Tables = append(n.Tables, t.Local.Name)
	}
	return disk.ReplaceJSON(filepath.Join(env.DataDir, noteName), n)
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
	if err := os.RemoveAll(filepath.Join(env.DataDir, sightingName)); err != nil {
		return err
	}
	return os.Remove(filepath.Join(env.DataDir, noteName))
}
