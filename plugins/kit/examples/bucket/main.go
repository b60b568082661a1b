// Command xflow-plugin-bucket extracts from and loads into an object store in one
// SQLite file. As in S3, keys are flat, and an object is written whole and never renamed.
package main

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/url"
	"path"
	"strings"
	"time"

	_ "modernc.org/sqlite"

	"github.com/xflow-etl/xflow/plugins/kit/files"
	"github.com/xflow-etl/xflow/sdk"
)

func main() { sdk.Serve(extract, load) }

type extractSettings struct {
	File sdk.Path `xflow:"file,required" doc:"The bucket's file."`
	files.SourceSettings
}

type loadSettings struct {
	File sdk.Path `xflow:"file,required" role:"destination" doc:"The bucket's file. It is made if missing."`
	files.SinkSettings
}

var info = sdk.Info{Code: "bucket", Version: files.StoredFormats(), Summary: "Keeps files as objects in SQLite.", Carries: sdk.ContentFiles}

var extract = sdk.NewSource(info, func(ctx context.Context, env *sdk.Env, s extractSettings) (sdk.Source, error) {
	b, err := open(ctx, s.File, "rw")
	if err != nil {
		return nil, err
	}
	return files.NewSource(env, s.SourceSettings, b)
})

var load = sdk.NewSink(info, func(ctx context.Context, env *sdk.Env, s loadSettings) (sdk.Sink, error) {
	b, err := open(ctx, s.File, "rwc")
	if err != nil {
		return nil, err
	}
	return files.NewSink(env, s.SinkSettings, b)
})

// maxObject bounds memory, since an object is read and written whole.
const maxObject = 64 << 20

// A bucket is a [files.Store], a [files.Putter] and a [files.Remover].
type bucket struct {
	*sql.DB
	file string
}

func open(ctx context.Context, file sdk.Path, mode string) (bucket, error) {
	db, err := sql.Open("sqlite", "file:"+url.PathEscape(string(file))+"?_pragma=busy_timeout(30000)&mode="+mode)
	if err != nil {
		return bucket{}, err
	}
	// Every write takes a new tag, since AUTOINCREMENT never gives a number twice.
	if _, err := db.ExecContext(ctx, `CREATE TABLE IF NOT EXISTS objects (
		tag INTEGER PRIMARY KEY AUTOINCREMENT, key TEXT UNIQUE NOT NULL, written INTEGER NOT NULL, data BLOB)`); err != nil {
		return bucket{}, errors.Join(err, db.Close())
	}
	return bucket{db, string(file)}, nil
}

func (b bucket) Location(name string) string { return path.Join(b.file, name) }

func (b bucket) List(ctx context.Context, dir string) (entries []files.Entry, err error) {
	prefix := strings.TrimPrefix(dir+"/", "./")
	rows, err := b.QueryContext(ctx, `SELECT key FROM objects WHERE key >= ? ORDER BY key`, prefix)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	for rows.Next() {
		var key string
		if err := rows.Scan(&key); err != nil || !strings.HasPrefix(key, prefix) {
			return entries, err
		}
		name, _, below := strings.Cut(key[len(prefix):], "/")
		e := files.Entry{Name: name}
		if below {
			e.Type = fs.ModeDir
		}
		if len(entries) == 0 || entries[len(entries)-1] != e {
			entries = append(entries, e)
		}
	}
	return entries, rows.Err()
}

func (b bucket) Stat(ctx context.Context, name string) (info files.Info, err error) {
	var written int64
	err = b.QueryRowContext(ctx, `SELECT tag, written, ifnull(length(data), 0) FROM objects WHERE key = ?`, name).Scan(&info.Tag, &written, &info.Size)
	if errors.Is(err, sql.ErrNoRows) {
		return info, fs.ErrNotExist
	}
	info.ModTime, info.Changed = time.Unix(0, written), time.Unix(0, written)
	return info, err
}

func (b bucket) Open(ctx context.Context, name string) (files.File, error) {
	var data string
	err := b.QueryRowContext(ctx, `SELECT ifnull(data, '') FROM objects WHERE key = ?`, name).Scan(&data)
	if errors.Is(err, sql.ErrNoRows) {
		return nil, fs.ErrNotExist
	}
	return object{strings.NewReader(data), func() (files.Info, error) { return b.Stat(ctx, name) }}, err
}

type object struct {
	io.ReaderAt
	stat func() (files.Info, error)
}

func (o object) Stat() (files.Info, error) { return o.stat() }
func (object) Close() error                { return nil }

func (b bucket) Put(ctx context.Context, name string, content *io.SectionReader, _ files.Info) error {
	if content.Size() > maxObject {
		return fmt.Errorf("%w: an object holds at most 64 MiB", files.ErrRefused)
	}
	data, err := io.ReadAll(content)
	if err != nil {
		return err
	}
	_, err = b.ExecContext(ctx, `REPLACE INTO objects (key, written, data) VALUES (?, ?, ?)`, name, time.Now().UnixNano(), data)
	return err
}

func (b bucket) Remove(ctx context.Context, name, tag string) error {
	var deleted string
	err := b.QueryRowContext(ctx, `DELETE FROM objects WHERE key = ?1 AND (?2 = '' OR tag = ?2) RETURNING key`, name, tag).Scan(&deleted)
	if errors.Is(err, sql.ErrNoRows) {
		return files.ErrChanged
	}
	return err
}
