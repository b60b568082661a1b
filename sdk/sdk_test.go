package sdk

import (
	"bytes"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"reflect"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/xflow-etl/xflow/sdk/wire"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1")
	os.Exit(m.Run())
}

func TestBatchRoundTrip(t *testing.T) {
	parts := rapid.Custom(func(t *rapid.T) Part {
		return Part{
			File: File{
				ID: rapid.String().Draw(t, "id"), Name: string(rapid.SliceOf(rapid.Byte()).Draw(t, "name")), Size: rapid.Int64().Draw(t, "size"),
				ModTime: time.Unix(rapid.Int64Range(-1e11, 1e11).Draw(t, "time"), 999_999_999).UTC(),
				Mode:    fs.FileMode(rapid.Uint32().Draw(t, "mode")) & (fs.ModePerm | fs.ModeDir),
			},
			Offset: rapid.Int64().Draw(t, "offset"), Data: rapid.SliceOfN(rapid.Byte(), 1, 50).Draw(t, "data"),
			Last: rapid.Bool().Draw(t, "last"), Abort: rapid.Bool().Draw(t, "abort"), Checksum: []byte{1},
		}
	})
	rapid.Check(t, func(t *rapid.T) {
		want := &Batch{Parts: rapid.SliceOfN(parts, 1, 4).Draw(t, "parts")}
		var data bytes.Buffer
		if _, err := want.WriteTo(&data); err != nil {
			t.Fatal(err)
		}
		if got, err := ReadBatch(data.Bytes()); err != nil || !reflect.DeepEqual(got, want) {
			t.Fatalf("read %+v, %v", got, err)
		}
		if _, err := ReadBatch(data.Bytes()[:rapid.IntRange(0, data.Len()-1).Draw(t, "cut")]); !errors.Is(err, ErrBad) {
			t.Fatalf("a cut batch gave %v", err)
		}
	})
}

// Whatever mix of echoing, writing and borrowing a stage does, its output is what it wrote.
func TestOutputIsWhatWasWritten(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		memory := wire.Memory("aabbaabbaabb" + strings.Repeat(".", 10))
		out, err := newOutput(memory, &wire.Region{Offset: 12, Length: 10}, &wire.Region{Length: 12})
		if err != nil {
			t.Fatal(err)
		}
		want := ""
		for _, piece := range rapid.SliceOf(rapid.SampledFrom([]string{"", "aa", "bb", "aabb", "x"})).Draw(t, "pieces") {
			p := []byte(piece)
			if rapid.IntRange(0, 3).Draw(t, "borrow") == 0 {
				p = append(Buffer(out, len(p)), p...)
			}
			_, _ = out.Write(p)
			want += piece
		}
		if got, err := memory.Bytes(out.payload()); err != nil || string(got) != want || string(memory[:12]) != "aabbaabbaabb" {
			t.Fatalf("wrote %q, got %q, %v", want, got, err)
		}
	})
}

func TestSettings(t *testing.T) {
	type settings struct {
		Wait  time.Duration     `xflow:"wait" default:"2s"`
		Level int               `xflow:"level" default:"3"`
		Token Secret            `xflow:"token,required"`
		Tags  map[string]string `xflow:"tags"`
	}
	fields, err := fieldsOf(reflect.TypeFor[settings]())
	if err != nil {
		t.Fatal(err)
	}
	var got settings
	if err := decodeSettings(fields, []byte(`{"level":0,"token":"hunter2","tags":{"a":"b"}}`), reflect.ValueOf(&got).Elem()); err != nil {
		t.Fatal(err)
	}
	if want := (settings{2 * time.Second, 0, "hunter2", map[string]string{"a": "b"}}); !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v", got)
	}
	var shown bytes.Buffer
	fmt.Fprintf(&shown, "%v %+v %#v %s %q", got, got, got, got.Token, got.Token)
	slog.New(slog.NewTextHandler(&shown, nil)).Info("", "token", got.Token)
	_ = json.NewEncoder(&shown).Encode(got)
	if strings.Contains(shown.String(), "hunter2") {
		t.Errorf("a secret shows in %s", &shown)
	}

	type wrong struct {
		Level int `xflow:"level" default:"high"`
	}
	if _, err := fieldsOf(reflect.TypeFor[wrong]()); err == nil {
		t.Error("a default of the wrong type passed")
	}
}
