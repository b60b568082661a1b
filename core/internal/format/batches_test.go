package format

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"

	"pgregory.net/rapid"

	"github.com/xflow-etl/xflow/sdk"
)

// outputOf writes a file of random bytes, and returns it open.
func outputOf(t rapid.TB, dir string, size int64) (*os.File, []byte) {
	content := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(content)
	path := filepath.Join(dir, "output")
	if err := os.WriteFile(path, content, 0o600); err != nil {
		t.Fatal(err)
	}
	f, err := os.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	return f, content
}

func TestBatchesReadAheadMakeUpTheOutput(t *testing.T) {
	dir := t.TempDir()
	rapid.Check(t, func(t *rapid.T) {
		p := &packet{layout: layout{BatchBytes: rapid.Int64Range(1, 50).Draw(t, "batch")}}
		var size int64
		for _, n := range rapid.SliceOfN(rapid.Int64Range(0, 100), 1, 4).Draw(t, "sizes") {
			p.layout.Files = append(p.layout.Files, outputFile{Size: n})
			size += n
		}
		output, content := outputOf(t, dir, size)
		defer output.Close()
		batches := p.layout.batches()
		batches = batches[rapid.IntRange(0, len(batches)-1).Draw(t, "done"):]
		var got []byte
		for data, err := range p.readAhead(output, batches) {
			b, damage := sdk.ReadBatch(data)
			if err != nil || damage != nil {
				t.Fatal(err, damage)
			}
			for _, part := range b.Parts {
				got = append(got, part.Data...)
			}
		}
		if want := content[batches[0][0].start+batches[0][0].offset:]; !bytes.Equal(got, want) {
			t.Fatalf("got %x, want %x", got, want)
		}
	})
}

func TestOutputThatIsCutShortFailsInItsTurn(t *testing.T) {
	p := &packet{Load: &Load{}, layout: layout{BatchBytes: 10, Files: []outputFile{{Size: 50}}}}
	output, _ := outputOf(t, t.TempDir(), 25)
	defer output.Close()
	var outcomes []error
	for _, err := range p.readAhead(output, p.layout.batches()) {
		outcomes = append(outcomes, err)
	}
	if len(outcomes) != 3 || outcomes[0] != nil || outcomes[1] != nil || !errors.Is(outcomes[2], io.EOF) {
		t.Errorf("got %v", outcomes)
	}
}
