package config

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/xflow-etl/xflow/sdk"
	"github.com/xflow-etl/xflow/sdk/wire"
)

// roles is what a block's plugin says that its settings mean; see [sdk.Role]. The
// core finds every setting of a plugin by it. The zero value has no role.
type roles struct {
	holders map[sdk.Role][]holder
	// always lists the conditions that hold whatever the settings are.
	always []string
	// givesFiles is set for an extract that has declared its roles, and gives only files.
	givesFiles bool
}

// A holder is a setting that has a role.
type holder struct {
	setting string
	// fallback is its default, as text.
	fallback string
	// value, in a condition, is what makes it hold. If it is empty, any but "false" does.
	value string
}

// rolesOf returns the roles in a block. svc is nil if this machine lacks its plugin.
func rolesOf(b *Block, svc *wire.Service) roles {
	if svc.GetDeclaration() == nil {
		return rolesByName(b.Kind, svc)
	}
	r := roles{holders: map[sdk.Role][]holder{}, always: svc.Declaration.Always, givesFiles: sdk.Content(svc.Carries) == sdk.ContentFiles}
	for _, setting := range svc.Settings {
		for _, entry := range setting.Roles {
			name, value, _ := strings.Cut(entry, "=")
			role := sdk.Role(name)
			if setting.Type == wire.Setting_TYPE_SECRET && role != sdk.RoleDestination {
				// The values of other roles are shown, and read at other nodes.
				continue
			}
			r.holders[role] = append(r.holders[role], holder{setting: setting.Name, fallback: setting.Default, value: value})
		}
	}
	return r
}

func (r roles) has(role sdk.Role) bool { return len(r.holders[role]) > 0 }

// holder returns the setting that has a role, which has no name if there is none.
func (r roles) holder(role sdk.Role) holder {
	if !r.has(role) {
		return holder{}
	}
	return r.holders[role][0]
}

// holds reports whether a condition does. textOf returns a setting's value, if it is given.
func (r roles) holds(condition sdk.Role, textOf func(holder) (text string, given bool)) bool {
	if slices.Contains(r.always, string(condition)) {
		return true
	}
	return slices.ContainsFunc(r.holders[condition], func(h holder) bool {
		text, given := textOf(h)
		if !given {
			text = h.fallback
		}
		if h.value != "" {
			return text == h.value
		}
		return text != "" && text != "false"
	})
}

// attr returns the setting of b that has a role, or nil if it is not given.
func (b *Block) attr(role sdk.Role) *hclsyntax.Attribute {
	return b.attrs[b.roles.holder(role).setting]
}

// says reports whether the setting that has a role is given, or has a default.
func (b *Block) says(role sdk.Role) bool {
	return b.attr(role) != nil || b.roles.holder(role).fallback != ""
}

// The next methods read a role from the files. They evaluate only its setting, so
// they serve for another node's block, whose secrets are not here.

func (s *scope) roleText(b *Block, role sdk.Role) string {
	if text, ok := s.text(b.attr(role)); ok {
		return text
	}
	return b.roles.holder(role).fallback
}

func (s *scope) roleTexts(b *Block, role sdk.Role) (list []string, known bool) {
	if a := b.attr(role); a != nil {
		return s.texts(a)
	}
	return list, json.Unmarshal([]byte(b.roles.holder(role).fallback), &list) == nil
}

func (s *scope) holds(b *Block, condition sdk.Role) bool {
	return b.roles.holds(condition, func(h holder) (string, bool) {
		a := b.attrs[h.setting]
		if a == nil || h.value != "" {
			return s.text(a)
		}
		// One that is only asked to be given is, even if it is no text or cannot be evaluated here.
		value, ok := newScope(s.config, &Problems{}, s.node).eval(a.Expr)
		if ok && value.IsNull() {
			return "", false
		}
		if ok {
			if text, err := asText(value); err == nil {
				return text, true
			}
		}
		return "true", true
	})
}

// evaluated reads the roles in a block that a node runs, from its [Plan.Settings].
type evaluated struct {
	roles  roles
	values map[string]json.RawMessage
}

func (plan *Plan) evaluated(b *Block) evaluated {
	e := evaluated{roles: b.roles}
	// A block whose settings have a problem has none here.
	_ = json.Unmarshal(plan.Settings[b], &e.values)
	return e
}

// textOf gives a value that is no text as JSON.
func (e evaluated) textOf(h holder) (text string, given bool) {
	value, given := e.values[h.setting]
	if json.Unmarshal(value, &text) != nil {
		text = string(value)
	}
	return text, given
}

func (e evaluated) textOrDefault(h holder) string {
	if text, given := e.textOf(h); given {
		return text
	}
	return h.fallback
}

func (e evaluated) text(role sdk.Role) string { return e.textOrDefault(e.roles.holder(role)) }

func (e evaluated) texts(role sdk.Role) (list []string) {
	_ = json.Unmarshal([]byte(e.text(role)), &list)
	return list
}

func (e evaluated) holds(condition sdk.Role) bool { return e.roles.holds(condition, e.textOf) }

// With returns the settings of a block that the node runs, with a list in the setting that has a role.
func (plan *Plan) With(b *Block, role sdk.Role, list []string) []byte {
	values := plan.evaluated(b).values
	if values == nil {
		values = map[string]json.RawMessage{}
	}
	// Neither texts nor JSON can fail.
	values[b.roles.holder(role).setting], _ = json.Marshal(list)
	changed, _ := json.Marshal(values)
	return changed
}
