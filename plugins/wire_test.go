package plugins_test

import (
	"bytes"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/xflow-etl/xflow/plugins"
	"github.com/xflow-etl/xflow/sdk"
	"github.com/xflow-etl/xflow/sdk/sdktest"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1")
	os.Exit(m.Run())
}

// variations are the settings to try besides a service's defaults.
var variations = map[string][]sdktest.Settings{
	"delimited": {{"delimiter": ","}, {"delimiter": "\t"}, {"delimiter": " "}, {"delimiter": "|@|"}, {"delimiter": "::"}, {"delimiter": "，"}},
	"charset":   {{"name": "gbk"}, {"name": "big5"}, {"name": "shift_jis"}, {"name": "windows-1252"}, {"name": "utf-16"}, {"name": "utf-8"}},
	"lz4":       {{"level": 3}},
}

// eachStage checks a property of every service of some kinds. As between nodes,
// the receiver has no settings.
func eachStage[T any](t *testing.T, kinds []sdk.Kind, property func(t *rapid.T, kind sdk.Kind, sender, receiver T)) {
	for _, s := range plugins.All() {
		if !slices.Contains(kinds, s.Kind()) {
			continue
		}
		for _, settings := range append([]sdktest.Settings{nil}, variations[s.Info().Code]...) {
			t.Run(fmt.Sprint(s.Info().Code, settings), func(t *testing.T) {
				sender, err := sdktest.Open[T](sdktest.NewHost(t), s, settings)
				must(t, err)
				receiver, err := sdktest.Open[T](sdktest.NewHost(t), s, nil)
				must(t, err)
				rapid.Check(t, func(t *rapid.T) { property(t, s.Kind(), sender, receiver) })
			})
		}
	}
}

func must(t rapid.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func mustBeBad(t rapid.TB, err error) {
	t.Helper()
	if !errors.Is(err, sdk.ErrBad) {
		t.Fatalf("got %v, want an error marked as bad input", err)
	}
}

// damage returns a copy of data with a short stretch replaced.
func damage(t *rapid.T, data []byte) []byte {
	// Drawn numbers lean towards zero; the product spreads them over the data.
	at := int(rapid.Uint32().Draw(t, "at") * 2654435761 % uint32(len(data)+1))
	end := min(len(data), at+rapid.IntRange(0, 8).Draw(t, "removed"))
	return slices.Concat(data[:at], rapid.SliceOfN(rapid.Byte(), 0, 4).Draw(t, "added"), data[end:])
}

func TestProtocols(t *testing.T) {
	eachStage(t, []sdk.Kind{sdk.KindProtocol}, func(t *rapid.T, _ sdk.Kind, sender, receiver sdk.Protocol) {
		batch := sdktest.Batches().Draw(t, "batch")
		var wire bytes.Buffer
		must(t, sender.Wrap(t.Context(), &wire, batch))
		data, want := bytes.Clone(wire.Bytes()), sdktest.Dump(batch)

		got, err := receiver.Unwrap(t.Context(), data)
		must(t, err)
		if sdktest.Dump(got) != want {
			t.Fatalf("got\n%s\nwant\n%s", sdktest.Dump(got), want)
		}
		if !bytes.Equal(data, wire.Bytes()) {
			t.Fatal("Unwrap changed its input")
		}

		for range 20 {
			// The last byte may be a newline that says nothing.
			_, err = receiver.Unwrap(t.Context(), data[:rapid.IntRange(0, len(data)-2).Draw(t, "cut")])
			mustBeBad(t, err)
			// Only a packet's digest can tell all damage, but what passes must be a sound batch.
			if got, err = receiver.Unwrap(t.Context(), damage(t, data)); err != nil {
				mustBeBad(t, err)
				continue
			}
			_, err = got.WriteTo(io.Discard)
			must(t, err)
		}
	})
}

func bodies() *rapid.Generator[[]byte] {
	text := rapid.Map(rapid.SliceOf(sdktest.Texts()), func(s []string) []byte { return []byte(strings.Join(s, "")) })
	markup := rapid.SampledFrom([][]byte{[]byte("<?xml version='1.0' encoding='UTF-8'?>"), []byte("\x1a41"), {0xe6, 0x95}})
	pieces := rapid.SliceOf(rapid.OneOf(text, markup, rapid.SliceOf(rapid.Byte()), rapid.SliceOfN(rapid.ByteMin(0x80), 200, 300)))
	return rapid.OneOf(text, rapid.Map(pieces, func(p [][]byte) []byte { return bytes.Join(p, nil) }))
}

func TestCodecs(t *testing.T) {
	kinds := []sdk.Kind{sdk.KindEncode, sdk.KindCompress, sdk.KindEncrypt}
	eachStage(t, kinds, func(t *rapid.T, kind sdk.Kind, sender, receiver sdk.Codec) {
		want := bodies().Draw(t, "body")
		frame := sdk.Frame{Data: bytes.Clone(want), Key: rapid.SliceOfN(rapid.Byte(), 32, 32).Draw(t, "key"), AAD: []byte("task")}
		var wire bytes.Buffer
		must(t, sender.Encode(t.Context(), &wire, frame))
		decode := func(data []byte) ([]byte, error) {
			var out bytes.Buffer
			err := receiver.Decode(t.Context(), &out, sdk.Frame{Data: data, Key: frame.Key, AAD: frame.AAD})
			return out.Bytes(), err
		}
		data := bytes.Clone(wire.Bytes())

		got, err := decode(data)
		must(t, err)
		if !bytes.Equal(got, want) {
			t.Fatalf("got %q, want %q", got, want)
		}
		if !bytes.Equal(frame.Data, want) || !bytes.Equal(data, wire.Bytes()) {
			t.Fatal("the codec changed its input")
		}

		if got, err = decode(data[:rapid.IntRange(0, len(data)).Draw(t, "cut")]); err != nil {
			mustBeBad(t, err)
		} else if !bytes.HasPrefix(want, got) {
			t.Fatalf("cut short, it gave %q for %q", got, want)
		}
		damaged := damage(t, data)
		if _, err = decode(damaged); err != nil || (kind == sdk.KindEncrypt && !bytes.Equal(damaged, data)) {
			mustBeBad(t, err)
		}
	})
}
