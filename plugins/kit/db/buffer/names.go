package buffer

import (
	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/sdk"
)

// BlockID stands for an extract block in the names of its buffer and its triggers.
func BlockID(env *sdk.Env) string { return tables.ID(env.Node, env.Pipeline, env.Block)[:12] }

// TriggerPrefix starts the names of a block's triggers. A table's tag follows it.
func TriggerPrefix(env *sdk.Env) string { return tables.OwnPrefix + BlockID(env) + "_" }

// TagOf stands for a table, by the name that it travels under.
func TagOf(sent string) string { return tables.ID(sent)[:12] }
