package files

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"hash/crc32"
	"strconv"
	"time"
)

// StoredFormats names the formats that a source and a sink keep, for [sdk.Info.Version].
func StoredFormats() string {
	return fmt.Sprintf("journal %d, finish token %d", journalVersion, tokenVersion)
}

// A stamp tells one version of a file from another. It is stored in finish tokens.
type stamp struct {
	Size     int64  `json:"size"`
	Modified int64  `json:"modified"`
	Inode    uint64 `json:"inode"`
	// Changed catches a write whose mtime was put back. A rename moves it too.
	Changed int64  `json:"changed"`
	Tag     string `json:"tag,omitempty"`
}

func stampOf(info Info) stamp {
	return stamp{Size: info.Size, Modified: unixNano(info.ModTime), Inode: info.Inode, Changed: unixNano(info.Changed), Tag: info.Tag}
}

func unixNano(t time.Time) int64 {
	if t.IsZero() {
		return 0
	}
	return t.UnixNano()
}

// id is the sdk.File ID of this version under name.
func (s stamp) id(name string) string {
	text := make([]byte, 0, 256)
	text = append(strconv.AppendInt(text, s.Size, 10), ' ')
	text = append(strconv.AppendInt(text, s.Modified, 10), ' ')
	text = append(strconv.AppendUint(text, s.Inode, 10), ' ')
	text = append(strconv.AppendInt(text, s.Changed, 10), ' ')
	text = append(text, name...)
	if s.Tag != "" {
		text = append(append(text, 0), s.Tag...)
	}
	return shortHashOf(text)
}

// A checksum is a running CRC-32C. It need only catch damage to a staged file:
// on the way, each packet is signed with its SHA-256.
type checksum uint32

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

func (c *checksum) add(data []byte) { *c = checksum(crc32.Update(uint32(*c), castagnoli, data)) }

func (c *checksum) Write(data []byte) (int, error) {
	c.add(data)
	return len(data), nil
}

func (c *checksum) bytes() []byte { return binary.BigEndian.AppendUint32(nil, uint32(*c)) }

func shortHash(s string) string { return shortHashOf([]byte(s)) }

func shortHashOf(text []byte) string {
	sum := sha256.Sum256(text)
	return hex.EncodeToString(sum[:16])
}
