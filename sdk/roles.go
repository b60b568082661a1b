package sdk

import (
	"fmt"
	"slices"
	"strings"

	"github.com/xflow-etl/xflow/sdk/wire"
)

// A Role tells xflow what a setting means to the rest of its pipeline, whatever the
// setting is called. A field lists its roles in a tag:
//
//	DSN        sdk.Secret `xflow:"dsn" role:"destination"`
//	Collection string     `xflow:"collection" role:"table"`
//	OnClash    string     `xflow:"on_clash" role:"conflict,needs_versions=latest"`
//
// A role that is a condition holds if its setting has the value after "=". Written
// alone, it holds if the setting is given, and is neither false nor empty. A list or
// a map cannot be a condition. Only conditions and [RoleDestination] may be on several settings.
//
// A service that has no role at all, and is no [Declarer], is read as the first release
// read it: by the names that the built-in plugins give their settings.
type Role string

// The roles in a load.
const (
	// RoleDestination marks each setting that tells one database or store from another.
	// xflow only compares them, so they may be secrets.
	RoleDestination Role = "destination"
	// RoleTable names the one table that a load fills or a parser makes. In an extract
	// it names the result of its [RoleQuery], which is otherwise named as the pipeline.
	// In a transform it names a table that is added beside those which pass.
	RoleTable Role = "table"
	// RoleKey lists the columns that a load finds rows by. In a transform it gives
	// a file's records a key, and says that deletes may then be among them.
	RoleKey Role = "key"
	// RoleConflict marks a setting that must be given where several nodes feed the load.
	RoleConflict Role = "conflict"
	// RoleNeedsVersions is a condition: the pipeline's records need a [Version]. See [Env.Versioned].
	RoleNeedsVersions Role = "needs_versions"
	// RoleAlters is a condition: the load follows its source's changes of schema. See [Env.Alters].
	RoleAlters Role = "alters"
	// RoleNeedsTimes is a condition: the load wants to know when each change was made. See [Env.Timed].
	RoleNeedsTimes Role = "needs_times"
	// RoleKeepsRows is a condition: the load ignores deletes.
	RoleKeepsRows Role = "keeps_rows"
	// RoleAliases marks a block whose labels are tables of the source.
	RoleAliases Role = "aliases"
)

// The roles in an extract of records, and in a transform.
const (
	// RoleCopies is a condition: the extract copies its tables whole, and captures no changes.
	RoleCopies Role = "copies"
	// RoleUnversioned is a condition: the extract gives its changes no [Version], so no load of its pipeline may need one.
	RoleUnversioned Role = "unversioned"
	// RoleQuery is a condition: the extract copies one result, in place of tables.
	RoleQuery Role = "query"
	// RoleTables lists the tables that a transform acts on, by name or pattern. A
	// transform that has such a setting renames no table.
	RoleTables Role = "tables"
	// RoleMultiplies is a condition: the transform makes many rows of one, so the pipeline's batches are smaller by default.
	RoleMultiplies Role = "multiplies"
)

// The roles in an extract of files. Each setting means what it does in extract "folder".
const (
	// RoleFolder is the folder of this machine that an extract reads, or a load writes.
	RoleFolder Role = "folder"
	// RolePattern is the pattern of the files to send.
	RolePattern Role = "pattern"
	// RoleFile is the name of the only file to send.
	RoleFile Role = "file"
	// RoleExclude lists the patterns of files and folders to leave.
	RoleExclude Role = "exclude"
	// RoleReady is the suffix of the file that says another is whole.
	RoleReady Role = "ready"
	// RoleRemoves is a condition: files leave the folder once they have arrived.
	RoleRemoves Role = "removes"
	// RoleArchives is a condition: they go to the folder of [RoleArchiveFolder], or else to the
	// extract's own with "-archive" added.
	RoleArchives Role = "archives"
	// RoleArchiveFolder is the folder of this machine that archived files go to.
	RoleArchiveFolder Role = "archive_folder"
	// RoleWaitFor lists the extracts that must have sent a file too before it is removed.
	// If the user gives none, xflow fills in those that read the same folder.
	RoleWaitFor Role = "wait_for"
)

// A Declarer is a settings struct that knows of roles, even if no field has one.
type Declarer interface {
	// Declare returns the conditions that hold whatever the settings are, such as
	// [RoleKeepsRows] for a load that only appends. It is called on the zero value.
	Declare() []Role
}

var conditions = []Role{RoleNeedsVersions, RoleAlters, RoleNeedsTimes, RoleKeepsRows, RoleCopies, RoleUnversioned, RoleQuery, RoleRemoves, RoleArchives, RoleMultiplies}

// roleShapes holds the shape of setting that each role needs, but for the conditions and [RoleDestination].
var roleShapes = map[Role]wire.Setting_Shape{
	RoleTable: wire.Setting_SHAPE_ONE, RoleKey: wire.Setting_SHAPE_LIST, RoleConflict: wire.Setting_SHAPE_ONE,
	RoleAliases: wire.Setting_SHAPE_MAP, RoleTables: wire.Setting_SHAPE_LIST,
	RoleFolder: wire.Setting_SHAPE_ONE, RolePattern: wire.Setting_SHAPE_ONE, RoleExclude: wire.Setting_SHAPE_LIST,
	RoleReady: wire.Setting_SHAPE_ONE, RoleArchiveFolder: wire.Setting_SHAPE_ONE, RoleWaitFor: wire.Setting_SHAPE_LIST,
	RoleFile: wire.Setting_SHAPE_ONE,
}

// setRoles reads a field's role tag into its setting.
func setRoles(s *wire.Setting, tag string) error {
	if tag == "" {
		return nil
	}
	s.Roles = strings.Split(tag, ",")
	for _, entry := range s.Roles {
		name, value, hasValue := strings.Cut(entry, "=")
		role := Role(name)
		shape, shaped := roleShapes[role]
		condition := slices.Contains(conditions, role)
		switch {
		case !shaped && !condition && role != RoleDestination:
			return fmt.Errorf("there is no role %q", name)
		case s.Type == wire.Setting_TYPE_SECRET && role != RoleDestination:
			return fmt.Errorf("a secret cannot have the role %q, which other nodes read", name)
		case shaped && s.Shape != shape, condition && s.Shape != wire.Setting_SHAPE_ONE, role == RoleAliases && s.Type != wire.Setting_TYPE_BLOCK:
			return fmt.Errorf("a setting of this type cannot have the role %q", name)
		case hasValue && !condition:
			return fmt.Errorf("role %q is no condition, so it takes no value", name)
		case hasValue && len(s.Choices) > 0 && !slices.Contains(s.Choices, value):
			return fmt.Errorf("role %q: %q is not one of the setting's choices", name, value)
		}
	}
	return nil
}

// checkPlaces refuses the roles that xflow would pass over: those inside a block, and the
// second of one that names a single setting.
func checkPlaces(fields []field) error {
	holders := map[string]string{}
	for _, f := range fields {
		if i := slices.IndexFunc(f.inner, hasRole); i >= 0 {
			return fmt.Errorf("setting %q is inside a block, so it can have no role", f.inner[i].setting.Name)
		}
		for _, role := range f.setting.Roles {
			if _, single := roleShapes[Role(role)]; single && holders[role] != "" {
				return fmt.Errorf("settings %q and %q both have the role %q", holders[role], f.setting.Name, role)
			}
			holders[role] = f.setting.Name
		}
	}
	return nil
}

func hasRole(f field) bool { return len(f.setting.Roles) > 0 }

// declare returns what a settings struct, given as a pointer to its zero value, says of roles.
func declare(settings any, fields []field) (*wire.Declaration, error) {
	if err := checkPlaces(fields); err != nil {
		return nil, err
	}
	declarer, ok := settings.(Declarer)
	if !ok && !slices.ContainsFunc(fields, hasRole) {
		return nil, nil
	}
	declaration := &wire.Declaration{}
	if !ok {
		return declaration, nil
	}
	for _, role := range declarer.Declare() {
		if !slices.Contains(conditions, role) {
			return nil, fmt.Errorf("role %q is no condition, so it belongs in the tag of a setting", role)
		}
		declaration.Always = append(declaration.Always, string(role))
	}
	return declaration, nil
}
