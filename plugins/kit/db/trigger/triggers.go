package trigger

import (
	"context"
	"slices"
	"strings"

	"github.com/xflow-etl/xflow/plugins/kit/db/buffer"
)

// claim takes a table's triggers from those installed.
func (in *installer) claim(tag string) (own []buffer.Installed) {
	in.installed = slices.DeleteFunc(in.installed, func(t buffer.Installed) bool {
		mine := strings.HasPrefix(t.Name, in.at.block.prefix+tag)
		if mine {
			own = append(own, t)
		}
		return mine
	})
	return own
}

func active(installed []buffer.Installed, name, on string) bool {
	return slices.ContainsFunc(installed, func(t buffer.Installed) bool { return t.Name == name && t.On == on && !t.Disabled })
}

// differences returns the statements that turn the installed triggers into the design's. Where
// each is committed, new ones come before old ones go, so that no change is missed. In one
// transaction the old ones go first: that takes the stronger lock, and to raise a lock
// would deadlock with any transaction that has read the table and then writes it.
func differences(d *buffer.Design, installed []buffer.Installed) []string {
	var first, create, last []string
	for _, t := range d.Triggers {
		if !active(installed, t.Name, t.On) {
			create = append(create, t.Create...)
		}
	}
	for _, old := range installed {
		switch {
		case !old.Disabled && slices.ContainsFunc(d.Triggers, func(t buffer.Trigger) bool { return t.Name == old.Name && t.On == old.On }):
		case d.Atomic, slices.ContainsFunc(d.Triggers, func(t buffer.Trigger) bool { return t.Name == old.Name }):
			first = append(first, old.Drop)
		default:
			last = append(last, old.Drop)
		}
	}
	return slices.Concat(first, create, last)
}

// guard gives the buffer its own trigger, where the database has one.
func (in *installer) guard(ctx context.Context) error {
	g, ok := in.at.conn.(buffer.Guard)
	if !ok || len(in.at.watched) == 0 {
		return nil
	}
	statements := differences(g.GuardBuffer(in.newWatch(buffer.Emptied, nil)), in.claim(buffer.Emptied))
	if len(statements) == 0 {
		return nil
	}
	return in.at.conn.Alter(ctx, statements...)
}
