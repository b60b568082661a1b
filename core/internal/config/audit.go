package config

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/xflow-etl/xflow/internal/schedule"
	"github.com/xflow-etl/xflow/sdk"
)

// An Audit has a pipeline's senders compare its tables with their recipients on a timer.
type Audit struct {
	Schedule schedule.Schedule
	// Repair mends the drift that is found.
	Repair bool

	// timing is what Schedule was made from.
	timing struct {
		every      time.Duration
		cron, zone string
	}
	where hcl.Range
}

// Periodic reports whether it runs a period after the last, and not by a calendar.
func (a *Audit) Periodic() bool { return a.timing.every > 0 }

// Same reports whether two audits, either of which may be nil, have the same settings.
func (a *Audit) Same(other *Audit) bool {
	if a == nil || other == nil {
		return a == other
	}
	return a.timing == other.timing && a.Repair == other.Repair
}

// Comparable says why the tables that an origin sends cannot be compared with a recipient's, or returns nil.
func (p *Pipeline) Comparable(origin, to string) error {
	flow := p.Flows[origin]
	switch {
	case len(p.Parses) > 0:
		return errors.New("verify compares tables, and this pipeline reads files")
	case flow.Hub != "" || len(flow.AtLoader[to]) > 0:
		return fmt.Errorf("the rows for %s pass a transform after they leave %s, so it cannot tell what they should be", to, origin)
	}
	return nil
}

func (l *loader) audit(p *Pipeline, b *hclsyntax.Block) {
	if p.Audit != nil {
		l.errorf(b.TypeRange, "Duplicate audit", "A pipeline has one audit block.")
	}
	l.labelled(b, 0, 0)
	l.allow(b.Body, []string{"every", "schedule", "zone", "repair"}, nil)
	attrs := b.Body.Attributes
	a := &Audit{where: b.DefRange()}
	p.Audit = a
	a.Repair, _ = read(l.scope, attrs["repair"], asBool)
	a.timing.every, _ = read(l.scope, attrs["every"], asDuration)
	a.timing.cron, _ = l.scope.text(attrs["schedule"])
	a.timing.zone, _ = l.scope.text(attrs["zone"])

	var err error
	a.Schedule, err = schedule.New(a.timing.every, a.timing.cron, a.timing.zone)
	switch {
	case err != nil:
		where := a.where
		if name, _, _ := strings.Cut(err.Error(), ":"); attrs[name] != nil {
			where = attrs[name].Expr.Range()
		}
		l.errorf(where, "Invalid value", "%s.", err)
	case a.Schedule.IsZero():
		l.errorf(a.where, "Missing setting", `An audit needs a time, such as every = "6h" or schedule = "0 2 * * *".`)
	}
}

// checkAudit reports an audit that the pipeline's structure rules out, in whole or in part.
func (l *loader) checkAudit(p *Pipeline) {
	if p.Audit == nil {
		return
	}
	if p.Audit.Repair && p.TwoWay() {
		l.errorf(p.Audit.where, "Repair in a two-way pipeline",
			"An audit cannot tell which side is right. Remove repair, and mend the drift that it reports with xflow verify --repair --node NODE.")
	}
	var obstacles []error
	streams := 0
	for _, from := range p.Senders() {
		for _, to := range p.Recipients(from) {
			streams++
			if err := p.Comparable(from, to); err != nil {
				obstacles = append(obstacles, err)
			}
		}
	}
	switch {
	case len(obstacles) == 0:
	case len(obstacles) == streams:
		l.errorf(p.Audit.where, "Nothing to audit", "An audit runs verify, which cannot compare here: %s.", obstacles[0])
	default:
		l.warn(p.Audit.where, "Not all is audited", fmt.Sprintf("An audit runs verify, which cannot compare every recipient: %s.", obstacles[0]))
	}
}

// checkAuditedContent reports an audit of blocks that have no tables, or whose tables are expected to differ.
func (s *scope) checkAuditedContent(p *Pipeline, plugins Plugins) {
	if p.Audit == nil || len(p.Parses) > 0 || len(p.Extracts) == 0 || len(p.Loads) == 0 {
		return
	}
	hasTables := func(b *Block) bool { return carries(b, plugins) != sdk.ContentFiles }
	copies := func(b *Block) bool { return s.holds(b, sdk.RoleCopies) }
	switch {
	case !slices.ContainsFunc(p.Extracts, hasTables):
		s.errorf(p.Audit.where, "Nothing to audit", "An audit compares tables, and this pipeline reads files.")
	case !slices.ContainsFunc(p.Loads, hasTables):
		s.errorf(p.Audit.where, "Nothing to audit", "An audit compares tables, and this pipeline loads only files.")
	case !p.Audit.Repair && slices.ContainsFunc(p.Extracts, copies):
		s.warn(p.Audit.where, "Audit of a copy", "This pipeline follows no changes, so each row that has changed since its last copy is reported as drift.")
	}
}
