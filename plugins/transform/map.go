package transform

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/xflow-etl/xflow/plugins/internal/expr"
	"github.com/xflow-etl/xflow/sdk"
)

// Map returns the transform "map".
func Map() sdk.Service {
	return sdk.NewTransform(sdk.Info{Code: "map", Summary: "Sets, renames, drops and retypes columns.", KeepsAttributes: true}, open[mapSettings])
}

type mapSettings struct {
	Set    []sdk.Expr          `xflow:"set" doc:"Columns to replace or add, such as { total = row.price * row.count }. Each expression reads the row as it came."`
	Rename map[string]string   `xflow:"rename" doc:"New names by old name."`
	Drop   []string            `xflow:"drop" doc:"Columns to leave out."`
	Types  map[string]sdk.Type `xflow:"types" doc:"Types to convert columns to, after the rest."`
	common
}

func (s mapSettings) Validate() error { return validate(s) }

func (s mapSettings) compile() (planner, error) {
	if err := s.checkNames(); err != nil {
		return nil, err
	}
	programs := make([]*expr.Program, len(s.Set))
	for i, e := range s.Set {
		var err error
		if programs[i], err = expr.Compile(e, s.Options); err != nil {
			return nil, fmt.Errorf("set: %q: %w", e.Name, err)
		}
	}
	return func(env *sdk.Env, t sdk.Table) (plan, error) {
		l := newLayout(t, env.Timed)
		if err := l.arrange(s.Rename, s.Drop); err != nil {
			return plan{}, err
		}
		if err := l.set(s.Set, programs); err != nil {
			return plan{}, err
		}
		if err := l.retype(s.Types); err != nil {
			return plan{}, err
		}
		return l.plan()
	}, nil
}

// checkNames finds the settings that contradict each other, whatever the table.
func (s mapSettings) checkNames() error {
	if len(s.Set)+len(s.Rename)+len(s.Drop)+len(s.Types) == 0 {
		return errors.New("a map needs at least one of set, rename, drop and types")
	}
	sources := map[string]string{}
	for _, from := range slices.Sorted(maps.Keys(s.Rename)) {
		to := s.Rename[from]
		switch other, taken := sources[to]; {
		case to == "":
			return fmt.Errorf("rename: the new name of %q is empty", from)
		case taken:
			return fmt.Errorf("rename: both %q and %q become %q", other, from, to)
		case slices.Contains(s.Drop, from):
			return fmt.Errorf("rename: %q is also under drop", from)
		}
		sources[to] = from
	}
	dropped := func(name string) bool {
		_, reused := sources[name]
		return !reused && slices.Contains(s.Drop, name)
	}
	for i, e := range s.Set {
		switch {
		case e.Name == "":
			return errors.New("set: a column's name is empty")
		case dropped(e.Name):
			return fmt.Errorf("set: %q is also under drop", e.Name)
		case slices.ContainsFunc(s.Set[:i], func(other sdk.Expr) bool { return other.Name == e.Name }):
			return fmt.Errorf("set: %q is there twice", e.Name)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(s.Types)) {
		if t := s.Types[name]; t <= sdk.TypeNull {
			return fmt.Errorf("types: %q: a column cannot be of type %s", name, t)
		} else if dropped(name) {
			return fmt.Errorf("types: %q is also under drop", name)
		}
	}
	return nil
}
