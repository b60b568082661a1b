package config

import (
	"slices"

	"github.com/xflow-etl/xflow/sdk"
	"github.com/xflow-etl/xflow/sdk/wire"
)

// rolesByName gives the roles of a plugin that declares none, as those built on the
// first release's SDK do not, or that this machine lacks; svc is then nil. It takes
// settings for what they are in the built-in plugins. No other code of the core knows the
// name of a plugin's setting, and this list must not grow: a new role is for plugins that declare it.
func rolesByName(kind sdk.Kind, svc *wire.Service) roles {
	var holders map[sdk.Role][]holder
	switch kind {
	case sdk.KindExtract:
		holders = map[sdk.Role][]holder{sdk.RoleCopies: {{setting: "mode", value: "copy"}, {setting: "query"}}}
	case sdk.KindParse:
		holders = map[sdk.Role][]holder{sdk.RoleTable: {{setting: "table"}}}
	case sdk.KindLoad:
		holders = map[sdk.Role][]holder{
			sdk.RoleDestination:   {{setting: "url"}, {setting: "path"}},
			sdk.RoleTable:         {{setting: "table"}},
			sdk.RoleKey:           {{setting: "key"}},
			sdk.RoleNeedsVersions: {{setting: "conflict", value: "newest"}},
			sdk.RoleKeepsRows:     {{setting: "deletes", value: "ignore"}},
			sdk.RoleAliases:       {{setting: "alias"}},
		}
		// Only a setting that the plugin has can be asked of the user.
		if svc == nil || slices.ContainsFunc(svc.Settings, func(s *wire.Setting) bool { return s.Name == "conflict" }) {
			holders[sdk.RoleConflict] = []holder{{setting: "conflict"}}
		}
	}
	return roles{holders: holders}
}
