// Package folder reads and writes trees of files.
package folder

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"hash/crc32"
	"io/fs"
	"path"
	"strconv"
	"strings"
)

// ownPrefix starts the names of xflow's working files, which are never sent.
const ownPrefix = ".xflow"

// storedVersions names the formats that the source and the sink keep.
var storedVersions = fmt.Sprintf("journal %d, finish token %d", journalVersion, tokenVersion)

// A stamp tells one version of a file from another. It leaves out the device
// number, which may change when a disk is mounted again.
type stamp struct {
	Size     int64  `json:"size"`
	Modified int64  `json:"modified"`
	Inode    uint64 `json:"inode"`
	// Changed catches a write whose mtime was put back. A rename moves it too.
	Changed int64 `json:"changed"`
}

func stampOf(info fs.FileInfo) stamp {
	s := stamp{Size: info.Size(), Modified: info.ModTime().UnixNano()}
	s.Inode, s.Changed = inodeAndChange(info)
	return s
}

// id is the sdk.File ID of this version under name.
func (s stamp) id(name string) string {
	return shortHash(fmt.Sprintf("%d %d %d %d %s", s.Size, s.Modified, s.Inode, s.Changed, name))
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

func shortHash(s string) string {
	sum := sha256.Sum256([]byte(s))
	return hex.EncodeToString(sum[:16])
}

// numbered returns name for n = 1, and otherwise name with "~n" before its extension.
func numbered(name string, n int) string {
	if n == 1 {
		return name
	}
	return tagged(name, strconv.Itoa(n))
}

// tagged puts "~tag" before name's extension, shortening the name if it must.
func tagged(name, tag string) string {
	dir, base := path.Split(name)
	ext := path.Ext(base)
	if ext == base || len(ext) > 32 {
		ext = ""
	}
	stem, tail := strings.TrimSuffix(base, ext), "~"+tag+ext
	if room := maxNamePart - len(tail); len(stem) > room {
		stem = strings.ToValidUTF8(stem[:room], "")
	}
	return dir + stem + tail
}
