package describe

import (
	"context"
	"encoding/json"
	"strconv"

	"github.com/xflow-etl/xflow/plugins/kit/db/ddl"
	"github.com/xflow-etl/xflow/plugins/kit/db/ddl/draft"
	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/plugins/postgres/internal/pgsql"
)

// constraintsSQL gives each row whole, as JSON, since later versions have more fields. It leaves out
// the copies of a foreign key that the server makes for a parent's partitions.
const constraintsSQL = `SELECT to_json(k), pg_get_expr(conbin, conrelid),
		(SELECT ` + pgsql.Name + ` FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace WHERE c.oid = confrelid),
		(SELECT json_agg(ARRAY[a.attname, b.attname] ORDER BY i) FROM generate_subscripts(confkey, 1) i
			JOIN pg_attribute a ON a.attrelid = conrelid AND a.attnum = conkey[i] JOIN pg_attribute b ON b.attrelid = confrelid AND b.attnum = confkey[i])
	FROM pg_constraint k WHERE conrelid = ?::regclass AND contype IN ('c', 'f')
		AND NOT EXISTS (SELECT FROM pg_constraint p WHERE p.oid = k.conparentid AND p.conrelid = k.conrelid) ORDER BY conname`

// A constraint is a row of pg_constraint.
type constraint struct {
	Name       string `json:"conname"`
	Type       string `json:"contype"`
	Deferrable bool   `json:"condeferrable"`
	Deferred   bool   `json:"condeferred"`
	Validated  bool   `json:"convalidated"`
	Enforced   bool   `json:"conenforced"`
	Period     bool   `json:"conperiod"`
	OnDelete   string `json:"confdeltype"`
	OnUpdate   string `json:"confupdtype"`
	Match      string `json:"confmatchtype"`
	// Cleared has the columns of an ON DELETE SET NULL that names some.
	Cleared []int `json:"confdelsetcols"`
}

var actions = map[string]ddl.Action{"r": ddl.Restrict, "c": ddl.Cascade, "n": ddl.SetNull, "d": ddl.SetDefault}

func deferral(deferrable, deferred bool) ddl.Deferral {
	switch {
	case deferred:
		return ddl.Deferred
	case deferrable:
		return ddl.Deferrable
	}
	return ""
}

func (r *reader) constraints(ctx context.Context) error {
	rows, err := r.about(ctx, constraintsSQL)
	if err != nil {
		return err
	}
	for _, row := range rows {
		k := constraint{Enforced: true}
		if err := json.Unmarshal([]byte(row[0]), &k); err != nil {
			return err
		}
		switch {
		case k.Type == "f":
			if err := r.addForeignKey(k, row[2], row[3]); err != nil {
				return err
			}
		case k.Enforced:
			r.draft.Conditions = append(r.draft.Conditions, draft.Check{Check: ddl.Check{Name: k.Name, Unvalidated: !k.Validated}, SQL: r.lexer.Lex(row[1])})
		default:
			r.draft.Omit(ddl.ObjectCheck, k.Name, draft.IsUnenforced)
		}
	}
	return nil
}

func (r *reader) addForeignKey(k constraint, parent, columns string) error {
	switch {
	case !k.Enforced:
		r.draft.Omit(ddl.ObjectForeignKey, k.Name, draft.IsUnenforced)
		return nil
	case k.Period || k.Cleared != nil:
		r.draft.Omit(ddl.ObjectForeignKey, k.Name, "it has a PERIOD, or an action on only some of its columns")
		return nil
	}
	key := ddl.ForeignKey{
		Name: k.Name, Parent: parent, OnDelete: actions[k.OnDelete], OnUpdate: actions[k.OnUpdate],
		Deferral: deferral(k.Deferrable, k.Deferred), MatchFull: k.Match == "f", Unvalidated: !k.Validated,
	}
	var pairs [][2]string
	if err := json.Unmarshal([]byte(columns), &pairs); err != nil {
		return err
	}
	for _, pair := range pairs {
		key.Columns, key.To = append(key.Columns, pair[0]), append(key.To, pair[1])
	}
	r.draft.ForeignKeys = append(r.draft.ForeignKeys, key)
	return nil
}

// indexesSQL has a row for each column of each index. A collation is given only if it is not the column's, or for an expression the default.
const indexesSQL = `SELECT (SELECT relname FROM pg_class WHERE oid = indexrelid), to_json(x),
		(SELECT amname FROM pg_class c JOIN pg_am m ON m.oid = relam WHERE c.oid = indexrelid), pg_get_expr(indpred, indrelid),
		(SELECT condeferred FROM pg_constraint WHERE conrelid = indrelid AND conindid = indexrelid AND contype IN ('p', 'u')),
		attname, CASE WHEN indkey[i] = 0 THEN pg_get_indexdef(indexrelid, i + 1, false) END, indoption[i],
		(SELECT opcname FROM pg_opclass WHERE oid = indclass[i] AND NOT opcdefault),
		(SELECT CASE WHEN collisdeterministic THEN collname::text ELSE ' ' END FROM pg_collation
			WHERE oid = indcollation[i] AND oid <> coalesce(attcollation, 100))
	FROM pg_index x CROSS JOIN generate_series(0, indnatts - 1) i LEFT JOIN pg_attribute ON attrelid = indrelid AND attnum = indkey[i]
	WHERE indrelid = ?::regclass ORDER BY indisprimary DESC, 1, i`

// An index is a row of pg_index.
type index struct {
	Primary          bool `json:"indisprimary"`
	Unique           bool `json:"indisunique"`
	Exclusion        bool `json:"indisexclusion"`
	Immediate        bool `json:"indimmediate"`
	Valid            bool `json:"indisvalid"`
	NullsNotDistinct bool `json:"indnullsnotdistinct"`
	Parts            int  `json:"indnkeyatts"`
}

func (r *reader) indexes(ctx context.Context) error {
	rows, err := r.about(ctx, indexesSQL)
	if err != nil {
		return err
	}
	for _, group := range tables.Groups(rows) {
		var x index
		if err := json.Unmarshal([]byte(group[0][1]), &x); err != nil {
			return err
		}
		if refusal := r.addIndex(x, group); refusal != "" {
			r.draft.Omit(ddl.ObjectIndex, group[0][0], refusal)
		}
	}
	return nil
}

// The bits of a part's options.
const descending, nullsFirst = 1, 2

func (r *reader) addIndex(x index, rows [][]string) (refusal string) {
	switch {
	case x.Exclusion:
		return "it is an exclusion constraint"
	case !x.Valid:
		return "it is not valid at the source"
	}
	first := rows[0]
	out := draft.Index{Condition: r.lexer.Lex(first[3]), Index: ddl.Index{
		Name: first[0], Primary: x.Primary, Unique: x.Unique, Constraint: first[4] != "",
		NullsNotDistinct: x.NullsNotDistinct, Deferral: deferral(!x.Immediate, first[4] == "t"),
	}}
	if first[2] != "btree" {
		out.Method = ddl.Method(first[2])
	}
	for _, row := range rows[:x.Parts] {
		options, _ := strconv.Atoi(row[7])
		p := ddl.Part{Column: row[5], Descending: options&descending != 0, Class: row[8]}
		p.NullsReversed = p.Descending != (options&nullsFirst != 0)
		if row[9] == " " {
			return "it has a nondeterministic collation of its own"
		} else if row[9] != "" {
			p.Collation = &ddl.Collation{Name: row[9]}
		}
		if p.Column == "" {
			out.Exprs = append(out.Exprs, r.lexer.Lex(row[6]))
		}
		out.Parts = append(out.Parts, p)
	}
	for _, row := range rows[x.Parts:] {
		out.Include = append(out.Include, row[5])
	}
	r.draft.Keys = append(r.draft.Keys, out)
	return ""
}
