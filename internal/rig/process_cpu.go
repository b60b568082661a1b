package rig

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"
)

// CPU returns the processor time that the threads of the process and its children have had. It needs /proc.
func (p *Process) CPU() (total time.Duration) {
	for _, pid := range append(slices.Collect(maps.Keys(p.Children())), p.cmd.Process.Pid) {
		threads, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/schedstat", pid))
		for _, thread := range threads {
			var nanos int64
			text, _ := os.ReadFile(thread)
			_, _ = fmt.Sscan(string(text), &nanos)
			total += time.Duration(nanos)
		}
	}
	return total
}
