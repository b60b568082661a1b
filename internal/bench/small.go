package main

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"time"
)

const smallPipeline = twoNodes + `
pipeline "bench" {
  extract "folder" {
    at   = "station"
    path = %q
  }
  load "folder" {
    at   = "centre"
    path = "out"
  }
}
`

// smallFiles copies a tree of 4 KiB files, a hundred to a folder.
func (b *bench) smallFiles(files int) error {
	input, random, data := filepath.Join(b.dir, "small"), rand.NewChaCha8([32]byte{}), make([]byte, 4<<10)
	for i := range files {
		dir := filepath.Join(input, fmt.Sprintf("%04d", i/100))
		_, _ = random.Read(data)
		if err := errors.Join(os.MkdirAll(dir, 0o755), os.WriteFile(filepath.Join(dir, fmt.Sprint(i)), data, 0o644)); err != nil {
			return err
		}
	}
	want, err := treeDigest(input)
	if err != nil {
		return err
	}
	time.Sleep(time.Second)
	var contenders []contender
	if rclone := os.Getenv("RCLONE"); rclone != "" {
		contenders = append(contenders, contender{"rclone", func(dir string) (result, error) {
			return toEnd(dir, "sh", "-c", `"$0" copy --config /dev/null "$1" out && sync`, rclone, input)
		}})
	}
	contenders = append(contenders, contender{"xflow", func(dir string) (result, error) { return b.once(dir, fmt.Sprintf(smallPipeline, input)) }})
	runs := 0
	return b.race(fmt.Sprintf("%d files of 4 KiB, embedded", files), contenders, func(dir string) error {
		got, err := treeDigest(filepath.Join(dir, "out"))
		// The files stay until the end, as ext4 may be slow to make new ones just after a deletion.
		runs++
		return errors.Join(err, same(got, want), os.Rename(filepath.Join(dir, "out"), filepath.Join(b.dir, fmt.Sprint("small-", runs))))
	})
}

func treeDigest(dir string) (string, error) {
	sum, tree := sha256.New(), os.DirFS(dir)
	err := fs.WalkDir(tree, ".", func(name string, e fs.DirEntry, err error) error {
		if err != nil || e.IsDir() {
			return err
		}
		data, err := fs.ReadFile(tree, name)
		sum.Write(append(data, name...))
		return err
	})
	return fmt.Sprintf("%x", sum.Sum(nil)), err
}
