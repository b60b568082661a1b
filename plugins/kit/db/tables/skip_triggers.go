package tables

import "context"

// A TriggerSkipper is a [Conn] that can write without firing the triggers of the database's owner.
type TriggerSkipper interface {
	// SkipTriggers holds for the rest of the session: [Inspector.Inspect] then lists only the triggers that
	// still fire, and xflow's own go on capturing. It is called outside a transaction, perhaps more than once.
	// Its error names the privilege that is missing. The caveat, if any, says what else is switched off.
	SkipTriggers(ctx context.Context) (caveat string, err error)
}
