package files

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/xflow-etl/xflow/internal/disk"
)

// missed knows which files a fresh copy could not send, because they were away or
// unreadable, and which another extract has deleted or archived. Their records no longer
// say anything of a file under that name, so Read sends any that it finds. Only Read can
// change the source's state, so this is kept in the data folder until it has dropped those records.
type missed struct {
	dir string

	mu sync.Mutex
	// copied is when the last copy ran. It missed every file that was absent by then.
	copied int64
	// versions holds the names of the others, by [versionOf]. A restart loses the names.
	versions map[string]string
}

func versionOf(r record) string { return fmt.Sprintf("%s-%d", r.ID, r.Batch) }

func (m *missed) copiedPath() string { return filepath.Join(m.dir, "copied-1") }

func (m *missed) listPath() string { return filepath.Join(m.dir, "missed-1") }

func openMissed(dataDir string) (*missed, error) {
	m := &missed{dir: dataDir, versions: map[string]string{}}
	var err error
	if m.copied, err = readNumber(m.copiedPath()); err != nil {
		return nil, err
	}
	data, err := os.ReadFile(m.listPath())
	if err != nil && !gone(err) {
		return nil, err
	}
	for version := range strings.FieldsSeq(string(data)) {
		m.versions[version] = ""
	}
	return m, nil
}

func (m *missed) has(r record) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	if r.Absent != 0 && r.Absent <= m.copied {
		return true
	}
	if len(m.versions) == 0 {
		return false
	}
	_, listed := m.versions[versionOf(r)]
	return listed
}

// begin notes that a copy runs at a time.
func (m *missed) begin(at int64) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.copied = at
	return writeNumber(m.copiedPath(), at)
}

// add notes records durably.
func (m *missed) add(records []namedRecord) error {
	if len(records) == 0 {
		return nil
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if err := disk.MkdirAll(m.dir, 0o700); err != nil {
		return err
	}
	var lines []byte
	for _, r := range records {
		m.versions[versionOf(r.record)] = r.name
		// The line end comes first, in case a crash tore the line before.
		lines = append(lines, "\n"+versionOf(r.record)...)
	}
	f, err := os.OpenFile(m.listPath(), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	_, err = f.Write(lines)
	return errors.Join(err, f.Sync(), f.Close(), disk.SyncDir(m.dir))
}

// listed returns a copy of the list.
func (m *missed) listed() map[string]string {
	m.mu.Lock()
	defer m.mu.Unlock()
	return maps.Clone(m.versions)
}

// remove takes versions off the list.
func (m *missed) remove(versions map[string]string) error {
	if len(versions) == 0 {
		return nil
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	for version := range versions {
		delete(m.versions, version)
	}
	return disk.Replace(m.listPath(), []byte(strings.Join(slices.Collect(maps.Keys(m.versions)), "\n")))
}

// dropMissed deletes the records on the list. Each leaves the list in a later Read,
// which finds that its deletion has been stored.
func (h *history) dropMissed(ctx context.Context, p *packer, schedule *schedule) error {
	unmet := h.missed.listed()
	if len(unmet) == 0 {
		return nil
	}
	drop := func(name string, r record) error {
		if !h.missed.has(r) {
			return nil
		}
		delete(unmet, versionOf(r))
		schedule.fileAfter(name, 0)
		if r.partial() {
			return p.abort(name, r.ID)
		}
		key := recordKey(name)
		if r.Absent != 0 {
			key = absentKey(name)
		}
		p.unset(key)
		return p.flushIfFull()
	}
	if err := h.eachAmong(ctx, slices.Sorted(maps.Values(unmet)), drop); err != nil {
		return err
	}
	if err := p.flush(); err != nil {
		return err
	}
	return h.missed.remove(unmet)
}

// eachAmong visits at least the records, present and absent, of some names, which are sorted.
// It reads all records if the names are many, or if one is "", which stands for any.
func (h *history) eachAmong(ctx context.Context, names []string, visit func(name string, r record) error) error {
	if len(names) > maxEntries || slices.Contains(names, "") {
		if err := h.each(ctx, recordSpace, visit); err != nil {
			return err
		}
		return h.each(ctx, absentSpace, visit)
	}
	for _, name := range slices.Compact(names) {
		for _, key := range []string{recordKey(name), absentKey(name)} {
			r, known, err := h.lookup(ctx, key)
			if known && err == nil {
				err = visit(name, r)
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}
