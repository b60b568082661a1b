package publication

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/xflow-etl/xflow/plugins/kit/db/logfeed"
	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
)

const otherModes = `set mode = "changes", "cursor" or "copy"`

// Judge says whether the log can carry a table that has a key, with no write of the application failing.
func (p *Publication) Judge(ctx context.Context, t *tables.Table) (logfeed.Verdict, error) {
	relations, err := family(ctx, p.conn, t.SQL)
	if err != nil {
		return logfeed.Verdict{}, err
	} else if len(relations) == 0 {
		return logfeed.Verdict{}, errors.New("it has just been dropped")
	}
	if kind := relations[0].kind; kind != "r" && kind != "p" {
		return logfeed.Verdict{Refusal: `it is a view or the like, whose changes are not in the log; set mode = "cursor" or "copy"`}, nil
	}
	if at := slices.IndexFunc(t.Key(), func(c *tables.Column) bool { return c.Generated }); at >= 0 && !p.sendsGenerated() {
		const refusal = "column %q of its key is generated, and such columns are in the log only from PostgreSQL 18; " + otherModes
		return logfeed.Verdict{Refusal: fmt.Sprintf(refusal, t.Key()[at].Name)}, nil
	}
	var verdict logfeed.Verdict
	for _, r := range relations {
		if verdict.Refusal, err = p.refusal(ctx, t, r); err != nil || verdict.Refusal != "" {
			return verdict, err
		}
		if r.kind == "r" && r.obstacle != "" && !p.options.KeepIdentity && verdict.Warnings == nil {
			const warning = "%s keeps its replica identity, since %s and FULL would make its updates fail; the log has only the keys of its old rows"
			verdict.Warnings = []string{fmt.Sprintf(warning, r.sql, r.obstacle)}
		}
	}
	return verdict, nil
}

// refusal says why one of a table's relations cannot be published, or is "".
func (p *Publication) refusal(ctx context.Context, t *tables.Table, r *relation) (string, error) {
	switch {
	case !r.owned:
		account, err := tables.Texts(ctx, p.conn, "SELECT quote_ident(current_user)")
		if err != nil {
			return "", err
		}
		return fmt.Sprintf("only the owner of %s can publish it; have an administrator run GRANT %s TO %s", r.sql, r.owner, account[0][0]), nil
	case r.kind == "p":
		return "", nil
	case r.kind != "r":
		return fmt.Sprintf(`its partition %s is a foreign table, whose changes are not in the log; set mode = "cursor" or "copy"`, r.sql), nil
	case r.unlogged:
		return fmt.Sprintf("%s is unlogged; run ALTER TABLE %[1]s SET LOGGED, or %s", r.sql, otherModes), nil
	case p.widens(t, r), r.identity.Kind == byFullRow && r.obstacle == "":
		return "", nil
	}
	all, err := readNotes(ctx, p.conn)
	if err != nil {
		return "", err
	}
	// One that is FULL here, in spite of an obstacle, gets its former identity back.
	if id, _ := former(all, r); r.index(id).covers(t.Key()) {
		return "", nil
	}
	return identityRefusal(t, r), nil
}

// identityRefusal is about a relation whose replica identity lacks the table's key, and is not to be made FULL.
func identityRefusal(t *tables.Table, r *relation) string {
	problem := fmt.Sprintf("the replica identity of %s does not have its key, so the application's updates could fail if it were published", r.sql)
	at := slices.IndexFunc(r.indexes, func(x index) bool { return x.covers(t.Key()) && len(x.columns) == len(t.Key()) })
	switch {
	case at >= 0 && r.indexes[at].primary:
		return problem + "; run " + r.alter(identity{Kind: byPrimaryKey})
	case at >= 0:
		return problem + "; run " + r.alter(identity{Kind: byIndex, Index: r.indexes[at].name})
	case r.obstacle == "":
		return problem + "; run " + r.alter(identity{Kind: byFullRow})
	}
	return fmt.Sprintf("%s, and it cannot be FULL since %s; give it a key that is not deferrable, or %s", problem, r.obstacle, otherModes)
}

// widens reports whether one of a table's relations is to have the identity FULL.
func (p *Publication) widens(t *tables.Table, r *relation) bool {
	return r.kind == "r" && r.obstacle == "" && !p.options.KeepIdentity && !tables.Own(t.Name)
}
