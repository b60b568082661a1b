package apply

import (
	"context"
	"errors"
	"fmt"

	"github.com/xflow-etl/xflow/plugins/kit/db/load"
	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/sdk"
)

// skipTriggers keeps the database's own triggers from firing for what a session writes.
func skipTriggers(ctx context.Context, block *load.Block, conn load.Conn) error {
	skipper, ok := conn.(tables.TriggerSkipper)
	if !ok {
		return sdk.Invalid(errors.New(`triggers = "skip": this kind of database cannot switch its triggers off for one session`))
	}
	caveat, err := skipper.SkipTriggers(ctx)
	if err != nil {
		return fmt.Errorf(`triggers = "skip": %w`, err)
	}
	if caveat != "" && block.FirstTime(caveat) {
		block.Env.Log.Info(`triggers = "skip": ` + caveat)
	}
	return nil
}
