package files

import (
	"encoding/json"
	"fmt"
	"path"
	"strings"

	"github.com/xflow-etl/xflow/sdk"
)

// recordSpace starts the keys of the names that are present, and is the version of their format.
const recordSpace = "1:"

// A record is what has been sent of one name.
type record struct {
	Folder bool   `json:"folder,omitempty"`
	ID     string `json:"id,omitempty"`
	// Offset and Sum are set while a file is only partly sent: the bytes sent,
	// and their checksum.
	Offset int64    `json:"offset,omitempty"`
	Sum    checksum `json:"sum,omitempty"`
	// Digesting is then the state of the hash of those bytes.
	Digesting []byte `json:"digesting,omitempty"`

	// Size and Digest tell whether a file with another ID has the content that was
	// sent. A record may lack them.
	Size   int64  `json:"size,omitempty"`
	Digest []byte `json:"digest,omitempty"`
	// Batch numbers the batch that completed the file. Finishes is set if that batch's
	// finish token names it.
	Batch    int64 `json:"batch,omitempty"`
	Finishes bool  `json:"finishes,omitempty"`
	// Absent is when the file was found to have gone, in Unix nanoseconds.
	Absent int64 `json:"absent,omitempty"`
}

// A namedRecord is a record with the name that it is of.
type namedRecord struct {
	name string
	record
}

func (r record) partial() bool { return r.Offset > 0 }

// A key is the name's folder, NUL, then its last element, so that one folder's
// records can be read without those below it.
func recordKey(name string) string { return folderPrefix(path.Dir(name)) + path.Base(name) }

func folderPrefix(dir string) string { return recordSpace + dir + "\x00" }

func parseRecord(e sdk.Entry) (name string, r record, err error) {
	_, key, _ := strings.Cut(e.Key, ":")
	dir, base, _ := strings.Cut(key, "\x00")
	name = path.Join(dir, strings.TrimSuffix(base, "\x00"))
	if err := json.Unmarshal(e.Value, &r); err != nil {
		return "", r, fmt.Errorf("record of %q: %w", name, err)
	}
	return name, r, nil
}
