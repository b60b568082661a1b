//go:build linux

package soak

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"

	"github.com/dustin/go-humanize"
)

// backlog is how many files may wait at a source before its application pauses.
const backlog = 60

// An inbox is a folder from which xflow deletes what it has delivered.
type inbox struct {
	dir string
	// fed is how many files it has been given. They are numbered from 0.
	fed int
}

func (s *soak) inbox(node, name string) *inbox {
	in := &inbox{dir: s.path(node, name)}
	s.must(os.Mkdir(in.dir, 0o755))
	return in
}

func (in *inbox) block(node string) string {
	return fmt.Sprintf("extract \"folder\" {\nat = %q\npath = %q\nsettle = \"50ms\"\nafter = \"delete\"\n}\n", node, in.dir)
}

// drop moves the next file in whole, unless there is a backlog or the disk is full.
func (in *inbox) drop(suffix string, content func(number int) []byte) error {
	if waiting, err := os.ReadDir(in.dir); err != nil || len(waiting) >= backlog {
		return err
	}
	draft := in.dir + ".draft"
	err := os.WriteFile(draft, content(in.fed), 0o644)
	if err == nil {
		err = os.Rename(draft, filepath.Join(in.dir, fmt.Sprintf("%07d%s", in.fed, suffix)))
	}
	if err == nil {
		in.fed++
	} else if errors.Is(err, syscall.ENOSPC) {
		return nil
	}
	return err
}

func (in *inbox) emptied() error {
	waiting, err := filepath.Glob(filepath.Join(in.dir, "[0-9]*"))
	if len(waiting) > 0 {
		return fmt.Errorf("%d files are still at the source, such as %s", len(waiting), waiting[0])
	}
	return err
}

// files is a flow of files, which an application takes away as they arrive. So
// one that is delivered again is seen again.
type files struct {
	name string
	*inbox
	// taken holds, for each target folder, how often each file has come.
	taken map[string]map[int]int
	bytes uint64
	// faults are the files that were torn, or were never sent.
	faults []error
}

func (s *soak) addFiles() string {
	pipeline := func(name, from, stages string, to ...string) string {
		f := &files{name: name, inbox: s.inbox(from, name+"-in"), taken: map[string]map[int]int{}}
		for _, node := range to {
			f.taken[s.path(node, name+"-out")] = map[int]int{}
		}
		s.flows = append(s.flows, f)
		return fmt.Sprintf("pipeline %q {\nbatch { bytes = \"256KiB\" }\n%s%s\nload \"folder\" {\nat = [\"%s\"]\npath = \"${node.name}/%[1]s-out\"\n}\n}\n",
			name, f.block(from), stages, strings.Join(to, `", "`))
	}
	return pipeline("parcels", "station", "compress \"lz4\" {}\nencrypt \"xchacha20\" {}", "bureau", "depot") +
		pipeline("returns", "depot", "priority = 8", "bureau")
}

// content follows from a file's number. Most are small, and one in twelve takes several packets.
func (f *files) content(number int) []byte {
	var key [32]byte
	copy(key[:], fmt.Sprint(number, *seed, f.name))
	source := rand.NewChaCha8(key)
	random, largest := rand.New(source), 20<<10
	if random.IntN(12) == 0 {
		largest = 2 << 20
	}
	data := make([]byte, random.IntN(largest))
	_, _ = source.Read(data)
	return data
}

func (f *files) feed() error {
	f.take()
	return errors.Join(append(f.faults, f.drop("", f.content))...)
}

func (f *files) take() {
	for dir, taken := range f.taken {
		entries, _ := os.ReadDir(dir)
		for _, e := range entries {
			if strings.HasPrefix(e.Name(), ".xflow") {
				continue
			}
			path := filepath.Join(dir, e.Name())
			number, unknown := strconv.Atoi(e.Name())
			data, err := os.ReadFile(path)
			switch taken[number]++; {
			case unknown != nil || number >= f.fed:
				err = fmt.Errorf("%s was never sent", path)
			case err == nil && !bytes.Equal(data, f.content(number)):
				err = fmt.Errorf("%s is torn: it has %d bytes of %d", path, len(data), len(f.content(number)))
			case taken[number] > 1:
				err = fmt.Errorf("%s has come twice", path)
			}
			if err = errors.Join(err, os.Remove(path)); err != nil {
				f.faults = append(f.faults, err)
			}
			f.bytes += uint64(len(data))
		}
	}
}

func (f *files) settled() error {
	f.take()
	for dir, taken := range f.taken {
		for number := range f.fed {
			if taken[number] == 0 {
				return fmt.Errorf("file %d has not come to %s", number, dir)
			}
		}
	}
	return f.emptied()
}

func (f *files) verdict() (string, error) {
	err := f.settled()
	for dir := range f.taken {
		if parts, _ := filepath.Glob(filepath.Join(dir, ".xflow*", "*")); len(parts) > 0 {
			err = errors.Join(err, fmt.Errorf("parts are left behind: %v", parts))
		}
	}
	return fmt.Sprintf("%s: %d files to %d folders, %s in all", f.name, f.fed, len(f.taken), humanize.Bytes(f.bytes)), errors.Join(append(f.faults, err)...)
}
