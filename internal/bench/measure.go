package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/xflow-etl/xflow/internal/rig"
)

// A result is one timed run.
type result struct {
	took time.Duration
	// cpu is the processor time of the whole machine meanwhile, servers included.
	cpu time.Duration
	// memory is the peak PSS of the largest node with its plugins, or 0.
	memory int64
}

// A watch times a run.
type watch struct {
	start time.Time
	cpu   time.Duration
}

func startWatch() watch { return watch{cpu: machineCPU(), start: time.Now()} }

func (w watch) stop(memory int64) result {
	return result{took: time.Since(w.start), cpu: machineCPU() - w.cpu, memory: memory}
}

// machineCPU returns the time that all processors have worked. It needs /proc.
func machineCPU() (busy time.Duration) {
	const tick = 10 * time.Millisecond
	text, _ := os.ReadFile("/proc/stat")
	if fields := strings.Fields(string(text)); len(fields) > 7 {
		// User, nice, system, and hard and soft interrupts.
		for _, i := range []int{1, 2, 3, 6, 7} {
			ticks, _ := strconv.Atoi(fields[i])
			busy += time.Duration(ticks) * tick
		}
	}
	return busy
}

// weighing is set during a round that measures memory, and not time. To read a process's memory slows it,
// and a node with its plugins far more than a peer that is one process.
var weighing bool

// await polls for done, and meanwhile samples memory if the round is for that. It fails if a process does.
func await(done func() bool, processes ...*rig.Process) (memory int64, err error) {
	var sampled time.Time
	finished := rig.Eventually(20*time.Minute, func() bool {
		due := weighing && time.Since(sampled) > 100*time.Millisecond
		if due {
			sampled = time.Now()
		}
		for _, p := range processes {
			switch ended := exited(p); {
			case ended && p.Wait() != 0:
				err = fmt.Errorf("exit status %d:\n%s", p.Wait(), p.Output())
			case due && !ended:
				memory = max(memory, p.Memory())
			}
		}
		return err != nil || done()
	})
	if !finished {
		err = fmt.Errorf("it did not finish:\n%s", processes[0].Output())
	}
	return memory, err
}

func exited(p *rig.Process) bool {
	select {
	case <-p.Exited:
		return true
	default:
		return false
	}
}

// toEnd runs a program, and times it from its start to its exit.
func toEnd(dir string, argv ...string) (result, error) {
	w := startWatch()
	p, err := rig.Start(dir, nil, argv...)
	if err != nil {
		return result{}, err
	}
	memory, err := await(func() bool { return exited(p) }, p)
	if err == nil && p.Wait() != 0 {
		err = errors.New(p.Output())
	}
	return w.stop(memory), err
}

func writeConfig(dir, format string, args ...any) error {
	return os.WriteFile(filepath.Join(dir, "bench.hcl"), fmt.Appendf(nil, format, args...), 0o600)
}

// once times `xflow run --once` of a configuration, from its start to its exit.
func (b *bench) once(dir, config string, flags ...string) (result, error) {
	if err := writeConfig(dir, "%s", config); err != nil {
		return result{}, err
	}
	return toEnd(dir, append([]string{b.xflow, "run", "--once"}, flags...)...)
}
