package rig

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// binlogArguments turn on a binary log of whole rows, with the names of their columns.
func (m *MariaDB) binlogArguments(options []DatabaseOption) []string {
	arguments := []string{"--server-id=1", "--log-bin=binlog", "--binlog-format=ROW", "--binlog-row-image=FULL", "--binlog-row-metadata=FULL"}
	if !slices.Contains(options, Fast) {
		// By MariaDB's default, the log and the tables may disagree after a crash.
		arguments = append(arguments, "--sync-binlog=1")
	}
	if m.IsMySQL && !slices.Contains(options, WithoutGTIDs) {
		arguments = append(arguments, "--gtid-mode=ON", "--enforce-gtid-consistency=ON")
	}
	return arguments
}

// PurgeLog removes all that is in the binary log, for every database. It waits
// for a reader that is behind, as the server keeps a file that is being read.
func (m *MariaDB) PurgeLog() error {
	if err := m.Admin("FLUSH BINARY LOGS"); err != nil {
		return err
	}
	files, err := m.logFiles()
	if err != nil {
		return err
	}
	newest := files[len(files)-1]
	purged := Eventually(time.Minute, func() bool {
		// MySQL may refuse, and MariaDB do nothing, while it still needs a file.
		if err = m.Admin(fmt.Sprintf("PURGE BINARY LOGS TO '%s'", newest)); err != nil {
			time.Sleep(50 * time.Millisecond)
		}
		left, _ := m.logFiles()
		return len(left) > 0 && left[0] >= newest
	})
	if !purged {
		return fmt.Errorf("the binary log before %s stays (the last error: %w)", newest, err)
	}
	return nil
}

// logFiles returns the names of the binary log's files, the oldest first.
func (m *MariaDB) logFiles() (names []string, err error) {
	index, err := os.ReadFile(m.path("data/binlog.index"))
	for path := range strings.FieldsSeq(string(index)) {
		names = append(names, filepath.Base(path))
	}
	if err == nil && len(names) == 0 {
		err = fmt.Errorf("the binary log in %s has no file", m.dir)
	}
	return names, err
}
