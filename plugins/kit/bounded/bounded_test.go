package bounded_test

import (
	"bytes"
	"errors"
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/xflow-etl/xflow/plugins/kit/bounded"
	"github.com/xflow-etl/xflow/sdk"
)

type endless struct{}

func (endless) Read(p []byte) (int, error) { return len(p), nil }

func TestWindowKeepsWhatIsNotDropped(t *testing.T) {
	text := strings.Repeat("a short line\n"+strings.Repeat("long ", 3000)+"\n", 40)
	w := bounded.Window{Source: iotest.HalfReader(strings.NewReader(text))}
	var got []byte
	for done := 0; !w.Whole; {
		if err := w.Slide(done); err != nil || w.Offset != int64(len(got)) {
			t.Fatalf("offset %d after %d bytes: %v", w.Offset, len(got), err)
		}
		done = bytes.LastIndexByte(w.Data, '\n') + 1
		got = append(got, w.Data[:done]...)
	}
	if string(got) != text {
		t.Errorf("read %d bytes of %d, or changed them", len(got), len(text))
	}
}

func TestWindowRefusesAnEndlessRecord(t *testing.T) {
	w := bounded.Window{Source: endless{}}
	var err error
	for err == nil {
		err = w.Slide(0)
	}
	if !errors.Is(err, bounded.ErrTooLong) || len(w.Data) < sdk.MaxRecord {
		t.Errorf("after %d bytes: %v", len(w.Data), err)
	}
}

func TestReaderLimitsEachRecordAlone(t *testing.T) {
	r := bounded.Reader{Reader: endless{}}
	for range 2 {
		r.Reset()
		if _, err := io.CopyN(io.Discard, &r, sdk.MaxRecord); err != nil {
			t.Fatal(err)
		}
	}
	if _, err := io.CopyN(io.Discard, &r, sdk.MaxRecord); !errors.Is(err, bounded.ErrTooLong) {
		t.Errorf("got %v", err)
	}
}
