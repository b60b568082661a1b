package folder

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/xflow-etl/xflow/internal/disk"
)

// missed knows which files a fresh copy could not send, because they were away or
// unreadable. Their records no longer show that every recipient has them, so Read
// sends them when it can. Copy cannot change the source's state, so this is kept in
// the data folder until Read has dropped those records.
type missed struct {
	dir string
	// copied is when the last copy ran. It missed every file that was absent by then.
	copied int64
	// versions holds the others, by [versionOf].
	versions map[string]bool
}

func versionOf(r record) string { return fmt.Sprintf("%s-%d", r.ID, r.Batch) }

func (m *missed) copiedPath() string { return filepath.Join(m.dir, "copied-1") }

func (m *missed) listPath() string { return filepath.Join(m.dir, "missed-1") }

func openMissed(dataDir string) (*missed, error) {
	m := &missed{dir: dataDir, versions: map[string]bool{}}
	var err error
	if m.copied, err = readNumber(m.copiedPath()); err != nil {
		return nil, err
	}
	data, err := os.ReadFile(m.listPath())
	if err != nil && !gone(err) {
		return nil, err
	}
	for version := range strings.FieldsSeq(string(data)) {
		m.versions[version] = true
	}
	return m, nil
}

func (m *missed) has(r record) bool {
	return (r.Absent != 0 && r.Absent <= m.copied) || (len(m.versions) > 0 && m.versions[versionOf(r)])
}

// begin notes that a copy runs at a time.
func (m *missed) begin(at int64) error {
	m.copied = at
	return writeNumber(m.copiedPath(), at)
}

// add notes records durably.
func (m *missed) add(records []record) error {
	if len(records) == 0 {
		return nil
	}
	var lines []byte
	for _, r := range records {
		m.versions[versionOf(r)] = true
		// The line end comes first, in case a crash tore the line before.
		lines = append(lines, "\n"+versionOf(r)...)
	}
	f, err := os.OpenFile(m.listPath(), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	_, err = f.Write(lines)
	return errors.Join(err, f.Sync(), f.Close(), disk.SyncDir(m.dir))
}

// dropMissed deletes the records of the files that a copy missed. The list itself
// goes in a later Read, which finds that the deletions have been stored.
func (sc *scan) dropMissed(ctx context.Context) error {
	if len(sc.missed.versions) == 0 {
		return nil
	}
	dropped := false
	err := sc.eachRecord(ctx, recordSpace, func(name string, r record) error {
		if !sc.missed.has(r) {
			return nil
		}
		dropped = true
		if r.partial() {
			return sc.packer.abort(name, r.ID)
		}
		return sc.packer.note(name, nil)
	})
	if err != nil {
		return err
	}
	if dropped {
		sc.watcher.scheduleFull()
		return sc.packer.flush()
	}
	clear(sc.missed.versions)
	return os.Remove(sc.missed.listPath())
}
