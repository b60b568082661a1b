package config

import "github.com/xflow-etl/xflow/sdk"

// checkReshaping refuses the loads and formats that would mistake what a transform makes, with no sign of it.
func (p *Problems) checkReshaping(pipeline *Pipeline) {
	for _, b := range pipeline.Transforms {
		if b.says(sdk.RoleKey) && len(pipeline.Formats) > 0 {
			p.errorf(b.where, "A file cannot replace rows",
				"With %s, this transform deletes the rows of an earlier record, and a format would write those deletes as rows. Leave it out, or write the files in a pipeline of their own.",
				b.roles.holder(sdk.RoleKey).setting)
		}
		if !b.says(sdk.RoleTable) {
			continue
		}
		for _, load := range pipeline.Loads {
			for _, role := range []sdk.Role{sdk.RoleTable, sdk.RoleKey} {
				if load.says(role) {
					p.errorf(load.where, "One setting for two tables",
						"Transform %q adds a table, and this load's %s would hold for both, so their rows would be merged. Leave it out: the transform can give a key, and an alias block can name a table.",
						b.Name, load.roles.holder(role).setting)
				}
			}
		}
	}
}
