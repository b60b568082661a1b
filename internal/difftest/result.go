package difftest

import (
	"fmt"
	"strings"
)

// An Announcement is a way in which xflow says that a target may be wrong.
type Announcement string

// The announcements.
const (
	SetAside Announcement = "aside"
	Doubted  Announcement = "doubt"
	Warned   Announcement = "warning"
	Held     Announcement = "hold"
	// Healed is a doubt that xflow raised, and ended by itself. It excuses nothing.
	Healed Announcement = "healed"
)

// A Symptom is a class of failure. Shrinking keeps it the same.
type Symptom string

// The symptoms.
const (
	Unannounced     Symptom = "the ends differ, and xflow has not said so"
	Unrepaired      Symptom = "the ends still differ after verify --repair"
	FalseDifference Symptom = "verify does not find equal ends equal"
	BadExit         Symptom = "a command of xflow's failed, and named no table"
	DoubtStays      Symptom = "a doubt stands after verify found the ends equal"
	WriteFailed     Symptom = "xflow made a statement of the application's fail"
	Unhealed        Symptom = "a table that xflow was to heal is still in doubt"
	Littered        Symptom = "a source whose log is read has triggers or tables of xflow's"
	// This fails a mode that reads a log, and any in a strict lab.
	NeedlessDoubt Symptom = "a table is in doubt though there was no DDL"
	// This fails a case with alter = true, and any in a strict lab.
	StaysHeld Symptom = "the stream stays held"
	// This fails only a strict lab.
	StaysAside Symptom = "rows stay set aside though the target's trigger refuses none"
)

// A Failure is a fault of xflow's.
type Failure struct {
	Symptom Symptom
	Detail  string
	// table is one that is wrong, if any is known to be.
	table string
	// steps is how many of the case's steps had begun.
	steps int
}

func (f *Failure) Error() string { return string(f.Symptom) + ":\n" + f.Detail }

func differing(symptom Symptom, differences []difference) *Failure {
	const shown = 4
	var lines []string
	for _, d := range differences[:min(shown, len(differences))] {
		lines = append(lines, "  "+d.String())
	}
	if len(differences) > shown {
		lines = append(lines, fmt.Sprintf("  and %d more", len(differences)-shown))
	}
	return &Failure{Symptom: symptom, Detail: strings.Join(lines, "\n"), table: differences[0].table}
}

// A Result is what came of running a case.
type Result struct {
	Case *Case
	// Statements counts those of the workload that the databases accepted.
	Statements int
	// Announced holds the announcements that xflow made where the ends differed, or with its exit status.
	Announced map[Announcement]bool
	// Failure is nil if the case passed.
	Failure *Failure
	// Script tells all that was done, in order.
	Script []string
	// accepted holds each statement that a database accepted.
	accepted map[string]bool
}
