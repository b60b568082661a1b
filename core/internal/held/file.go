package held

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"hash/crc32"
	"os"

	"github.com/xflow-etl/xflow/internal/disk"
	"github.com/xflow-etl/xflow/sdk"
)

// A head is the first line of an entry's file. A batch follows it.
type head struct {
	Epoch uint64 `json:"epoch"`
	Seq   uint64 `json:"seq"`
	// Tables are bytes, since a name need not be UTF-8.
	Tables [][]byte `json:"tables"`
	CRC    uint32   `json:"crc"`
}

func toBytes(names []string) (list [][]byte) {
	for _, name := range names {
		list = append(list, []byte(name))
	}
	return list
}

func toNames(list [][]byte) (names []string) {
	for _, name := range list {
		names = append(names, string(name))
	}
	return names
}

func damaged(path string, cause any) error {
	return fmt.Errorf("%s, which has the records of a held table, is damaged: %v; remove it, and run xflow verify --repair", path, cause)
}

// readEntry reads only the head of a file.
func readEntry(path string, number int64) (*Entry, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil {
		return nil, err
	}
	line, err := bufio.NewReader(f).ReadBytes('\n')
	if err != nil {
		return nil, damaged(path, err)
	}
	var h head
	if err := json.Unmarshal(line, &h); err != nil {
		return nil, damaged(path, err)
	}
	return &Entry{Epoch: h.Epoch, Seq: h.Seq, Tables: toNames(h.Tables), number: number, size: info.Size()}, nil
}

func readBatch(path string) (*sdk.Batch, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	line, body, _ := bytes.Cut(data, []byte("\n"))
	var h head
	if err := json.Unmarshal(line, &h); err != nil {
		return nil, damaged(path, err)
	}
	if crc32.ChecksumIEEE(body) != h.CRC {
		return nil, damaged(path, "a checksum does not match")
	}
	b, err := sdk.ReadBatch(body)
	if err != nil {
		return nil, damaged(path, err)
	}
	return b, nil
}

// writeEntry makes b an entry's records, all or nothing.
func writeEntry(path string, e *Entry, b *sdk.Batch) error {
	body, err := b.Bytes()
	if err != nil {
		return err
	}
	tables := Tables(b)
	line, err := json.Marshal(head{Epoch: e.Epoch, Seq: e.Seq, Tables: toBytes(tables), CRC: crc32.ChecksumIEEE(body)})
	if err != nil {
		return err
	}
	data := append(append(line, '\n'), body...)
	if err := disk.Replace(path, data); err != nil {
		return err
	}
	e.Tables, e.size = tables, int64(len(data))
	return nil
}
