package deferred

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/xflow-etl/xflow/plugins/kit/db/ddl"
	"github.com/xflow-etl/xflow/plugins/kit/db/design"
	"github.com/xflow-etl/xflow/plugins/kit/db/load"
	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/sdk"
)

// A pass goes once through the items that are not done.
type pass struct {
	block     *load.Block
	ledger    *ledger
	obstacles map[itemID]*obstacle
	conn      tables.Conn
	dialect   design.Dialect
	locate    Locate

	refs []tables.Ref
	// names is nil until it is needed, and objects are then the database's.
	names   *design.Names
	objects []design.Object

	built  int
	doubts []sdk.Doubt
	// orphans are the doubts about foreign keys whose parents have not arrived.
	orphans []sdk.Doubt
}

func (p *pass) run(ctx context.Context) (err error) {
	if p.ledger.first((*entry).due) == nil {
		return nil
	}
	if p.refs, err = p.conn.Tables(ctx); err != nil {
		return fmt.Errorf("list the tables: %w", err)
	}
	own := map[*entry]tables.Ref{}
	for _, e := range p.ledger.entries {
		if !e.due() {
			continue
		}
		ref, found, err := p.claim(ctx, e)
		if err != nil {
			return fmt.Errorf("table %q: %w", e.Table, err)
		}
		if found {
			own[e] = ref
		}
	}
	start := time.Now()
	// A foreign key needs its parent's indexes.
	for _, foreignKeys := range []bool{false, true} {
		for _, e := range p.ledger.entries {
			if ref, found := own[e]; found {
				if err := p.buildItems(ctx, e, ref, foreignKeys); err != nil {
					return err
				}
			}
		}
	}
	if p.built > 0 {
		p.block.Env.Log.Info("built indexes and constraints", "built", p.built, "left", len(p.doubts)+len(p.orphans), "took", time.Since(start).Round(time.Millisecond).String())
	}
	return nil
}

// uncopied returns a doubt for each table whose items wait for its copy, which never comes if the source has dropped it.
func (p *pass) uncopied(ctx context.Context) (doubts []sdk.Doubt, err error) {
	if p.ledger.first((*entry).postponed) == nil {
		return nil, nil
	}
	if p.refs, err = p.conn.Tables(ctx); err != nil {
		return nil, fmt.Errorf("list the tables: %w", err)
	}
	for _, e := range p.ledger.entries {
		if _, found := p.refOf(e.Table); found && e.postponed() {
			reason := "its indexes and constraints are built when its copy ends; if the source has dropped it, drop it here"
			doubts = append(doubts, sdk.Doubt{Table: e.schema.Origin, Reason: reason})
		}
	}
	return doubts, nil
}

// refOf finds a table that the block has made. MySQL may be set to keep its name in lower case.
func (p *pass) refOf(table string) (tables.Ref, bool) {
	if ref, found := tables.Named(p.refs, table); found {
		return ref, true
	}
	return tables.Named(p.refs, strings.ToLower(table))
}

// claim returns an entry's table if that is still the one which the block made, and names its items.
func (p *pass) claim(ctx context.Context, e *entry) (ref tables.Ref, own bool, err error) {
	ref, found := p.refOf(e.Table)
	if !found {
		p.doubt(e, fmt.Sprintf("table %q has been dropped or renamed before all its indexes and constraints were built", e.Table))
		return ref, false, nil
	}
	if own, err = p.dialect.Marked(ctx, ref, e.mark()); err != nil {
		return ref, false, err
	}
	if own && e.Begun {
		return ref, true, nil
	}
	if !e.Begun {
		for _, it := range design.Items(e.schema) {
			e.Items = append(e.Items, item{Item: it})
		}
		e.Begun = true
	}
	if err := p.listObjects(ctx); err != nil {
		return ref, false, err
	}
	for i, it := range e.Items {
		if it.Name == "" {
			e.Items[i].Name = p.names.Name(ref.Name, e.schema, it.Item)
		}
		if !own && !it.Done {
			e.schema.Omit(objectOf(it.Kind), e.Items[i].Name, "the table is no longer the one that xflow made")
			e.Items[i].Done = true
		}
	}
	return ref, own, p.ledger.save(ctx, p.conn, e)
}

func objectOf(k design.Kind) ddl.Object {
	if k == design.KindUnique {
		return ddl.ObjectIndex
	}
	return ddl.Object(k)
}

// listObjects finds the names that are in use or promised, unless the pass has.
func (p *pass) listObjects(ctx context.Context) (err error) {
	if p.names != nil {
		return nil
	}
	if p.objects, err = p.dialect.Objects(ctx); err != nil {
		return fmt.Errorf("list the indexes and constraints: %w", err)
	}
	p.names = design.NewNames(p.dialect.Style())
	p.names.Take(p.objects...)
	for _, e := range p.ledger.entries {
		for _, it := range e.Items {
			p.names.Take(design.Object{Kind: it.Kind, Table: e.Table, Name: it.Name})
		}
	}
	return nil
}

// exists reports whether a step's table had its item when the objects were listed.
func (p *pass) exists(s design.Step) bool {
	return slices.ContainsFunc(p.objects, func(o design.Object) bool {
		sameKind := o.Kind == s.Kind || (s.Kind == design.KindUnique && o.Kind == design.KindIndex)
		return sameKind && o.Table == s.Table.Name && o.Name == s.Name
	})
}

// buildItems tries either an entry's foreign keys or its other items.
func (p *pass) buildItems(ctx context.Context, e *entry, ref tables.Ref, foreignKeys bool) error {
	changed := false
	for i, it := range e.Items {
		if it.Done || (it.Kind == design.KindForeignKey) != foreignKeys {
			continue
		}
		step := design.Step{Item: it.Item, Style: p.dialect.Style(), Table: ref, Schema: e.schema}
		var wait string
		var err error
		carried := true
		if foreignKeys {
			wait, carried = p.findParent(&step)
		}
		if carried && wait == "" {
			if wait, err = p.try(ctx, itemID{e.id, i}, step); err != nil {
				return fmt.Errorf("build %s %q of table %q: %w", it.Kind, it.Name, e.Table, err)
			}
		}
		if wait != "" {
			doubt := sdk.Doubt{Table: e.schema.Origin, Reason: fmt.Sprintf("%s %q is not built: %s", it.Kind, it.Name, wait)}
			if foreignKeys && step.Parent.SQL == "" {
				p.orphans = append(p.orphans, doubt)
			} else {
				p.doubts = append(p.doubts, doubt)
			}
			continue
		}
		e.Items[i].Done = true
		changed = true
	}
	if !changed {
		return nil
	}
	return p.ledger.save(ctx, p.conn, e)
}

func (p *pass) doubt(e *entry, reason string) {
	p.doubts = append(p.doubts, sdk.Doubt{Table: e.schema.Origin, Reason: reason})
}

// findParent completes the step of a foreign key. It says what that must wait for, or lists it as not carried.
func (p *pass) findParent(s *design.Step) (wait string, carried bool) {
	k := s.Schema.ForeignKeys[s.At]
	local := p.locate(k.Parent, p.refs)
	parent := p.ledger.first(func(e *entry) bool { return e.schema.Origin == k.Parent })
	if parent == nil {
		parent = p.ledger.find(local)
	}
	if i, _ := tables.Find(local, p.refs); parent == nil && i >= 0 {
		s.Schema.Omit(ddl.ObjectForeignKey, s.Name, fmt.Sprintf(`this load did not make table %q with schema = "full"`, p.refs[i].Name))
		return "", false
	}
	found := false
	if parent != nil && parent.Copied {
		s.Parent, found = p.refOf(parent.Table)
	}
	if !found {
		return fmt.Sprintf("table %q has not arrived", k.Parent), true
	}
	var err error
	if s.To, err = design.Resolve(k, parent.schema); err != nil {
		s.Schema.Omit(ddl.ObjectForeignKey, s.Name, err.Error())
		return "", false
	}
	for _, it := range parent.Items {
		indexes := it.Kind == design.KindIndex || it.Kind == design.KindUnique
		if indexes && !it.Done && design.Covers(parent.schema.Indexes[it.At], s.To) {
			return fmt.Sprintf("it needs %s %q", it.Kind, it.Name), true
		}
	}
	return "", true
}

// try builds a step, unless what stood in its way still does. It returns why it is not built, or "".
func (p *pass) try(ctx context.Context, id itemID, s design.Step) (wait string, err error) {
	if o := p.obstacles[id]; o != nil {
		if stands, err := o.stands(ctx, p.conn, s); stands || err != nil {
			return o.reason, err
		}
	}
	delete(p.obstacles, id)
	if err := p.listObjects(ctx); err != nil || p.exists(s) {
		return "", err
	}
	if p.block.FirstTime("building", s.Table.Name) {
		p.block.Env.Log.Info("building indexes and constraints", "table", s.Table.Name)
	}
	failure := p.dialect.Build(ctx, s)
	if failure == nil {
		p.built++
		return "", nil
	}
	if load.ViolationOf(failure) == nil && !p.dialect.Refused(failure) {
		return "", failure
	}
	// The server may have been finishing the same statement for a process that was killed.
	p.names = nil
	if err := p.listObjects(ctx); err != nil || p.exists(s) {
		return "", err
	}
	o, err := explain(ctx, p.conn, p.dialect, s, failure)
	if err != nil {
		return "", err
	}
	p.obstacles[id] = o
	return o.reason, nil
}
