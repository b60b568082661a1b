package main

import (
	"fmt"
	"io"
	"path/filepath"
	"strings"
	"testing"

	"github.com/xflow-etl/xflow/plugins/kit/files"
	"github.com/xflow-etl/xflow/sdk"
	"github.com/xflow-etl/xflow/sdk/sdktest"
)

func newBucket(t *testing.T) bucket {
	b, err := open(t.Context(), sdk.Path(filepath.Join(t.TempDir(), "a bucket.db")), "rwc")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = b.Close() })
	return b
}

func TestExtract(t *testing.T) {
	t.Parallel()
	sdktest.Check(t, extract, sdktest.Fixture{Setup: func() sdktest.Settings {
		b := newBucket(t)
		for key, text := range map[string]string{"a": "1", "a.b": "", "d/e/large": strings.Repeat("\x00\xff56789", 20_000), "d/\xb1\xa8": "2"} {
			if err := b.Put(t.Context(), key, io.NewSectionReader(strings.NewReader(text), 0, int64(len(text))), files.Info{}); err != nil {
				t.Fatal(err)
			}
		}
		return sdktest.Settings{"file": b.file, "settle": 0, "after": "delete"}
	}})
}

func TestLoad(t *testing.T) {
	t.Parallel()
	var b bucket
	sdktest.Check(t, load, sdktest.Fixture{
		Setup: func() sdktest.Settings {
			b = newBucket(t)
			return sdktest.Settings{"file": b.file}
		},
		// A second write of an object would show as a new tag.
		Observe: func() (string, error) {
			var objects string
			err := b.QueryRow(`SELECT ifnull(group_concat(key || ' ' || tag, char(10)), '') FROM objects`).Scan(&objects)
			if err != nil {
				return "", fmt.Errorf("list the objects: %w", err)
			}
			return objects, nil
		},
	})
}
