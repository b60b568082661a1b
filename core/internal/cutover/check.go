package cutover

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/xflow-etl/xflow/core/internal/identity"
	"github.com/xflow-etl/xflow/core/internal/verify"
)

// Keys returns the public keys that a node is known to have, if any are.
type Keys func(node string) []identity.PublicKey

// A Finding is a proof that has been checked, with the two statements side by side.
type Finding struct {
	Subject
	Signers  []Signer      `json:"signers"`
	Tables   []TablePair   `json:"tables"`
	Counters []CounterPair `json:"counters,omitempty"`
}

// A Signer is a node whose signature is valid.
type Signer struct {
	Node  string    `json:"node"`
	Role  Role      `json:"role"`
	KeyID string    `json:"key_id"`
	Time  time.Time `json:"time"`
	// Known is set unless no key of the node is known, so that anyone may have made this one.
	Known bool `json:"known"`
}

// A TablePair is one table at both ends.
type TablePair struct {
	Load     string       `json:"load"`
	Table    string       `json:"table"`
	Source   verify.Tally `json:"source"`
	Target   verify.Tally `json:"target"`
	Variance Variance     `json:"variance,omitempty"`
}

// A CounterPair is one column's last id at both ends.
type CounterPair struct {
	Load   string `json:"load"`
	Table  string `json:"table"`
	Column string `json:"column"`
	Source int64  `json:"source"`
	Target int64  `json:"target"`
}

// Check fails unless both nodes have signed, for the same cut-over, tables that agree.
func (p Proof) Check(keys Keys) (Finding, error) {
	source, by, err := p.Source.open(Source, keys)
	if err != nil {
		return Finding{}, fmt.Errorf("the source's statement: %w", err)
	}
	f := Finding{Subject: source.Subject, Signers: []Signer{by}}
	target, by, err := p.Target.open(Target, keys)
	if err != nil {
		return f, fmt.Errorf("the target's statement: %w", err)
	}
	f.Signers = append(f.Signers, by)
	if source.Subject != target.Subject || source.Answers != p.Target.digest() {
		return f, errors.New("the two statements are not of one cut-over")
	}
	if f.Tables, err = pairTables(source.Tables, target.Tables); err != nil {
		return f, err
	}
	f.Counters, err = pairCounters(source.Counters, target.Counters)
	return f, err
}

func (s Signed) open(role Role, keys Keys) (statement Statement, by Signer, err error) {
	key, err := identity.ParsePublicKey(s.Key)
	if err != nil {
		return statement, by, err
	}
	// The text of a key has a spare bit, which nothing signs.
	if key.String() != s.Key {
		return statement, by, errors.New("its key has been changed")
	}
	if !key.Verify(append([]byte(signingPrefix), compact(s.Statement)...), s.Signature) {
		return statement, by, errors.New("its signature is invalid, so it has been changed")
	}
	if err := json.Unmarshal(s.Statement, &statement); err != nil {
		return statement, by, err
	}
	if statement.Role != role {
		return statement, by, fmt.Errorf("it was made as the %s's", statement.Role)
	}
	by = Signer{Node: statement.From, Role: role, KeyID: key.ID(), Time: statement.Time}
	if role == Target {
		by.Node = statement.To
	}
	known := keys(by.Node)
	by.Known = slices.Contains(known, key)
	if len(known) > 0 && !by.Known {
		return statement, by, fmt.Errorf("it is signed with key %s, which is not one of %s's", by.KeyID, by.Node)
	}
	return statement, by, nil
}

type tableKey struct{ load, name string }

func pairTables(source, target []Table) (pairs []TablePair, err error) {
	if len(source) == 0 || len(source) != len(target) {
		return nil, fmt.Errorf("the source tells of %d tables, and the target of %d", len(source), len(target))
	}
	theirs := map[tableKey]verify.Tally{}
	for _, t := range target {
		theirs[tableKey{t.Load, t.Name}] = t.Tally
	}
	for _, t := range source {
		tally, found := theirs[tableKey{t.Load, t.Name}]
		switch {
		case !found:
			return nil, fmt.Errorf("the target does not tell of table %q", t.Name)
		case !t.agreesWith(tally):
			return nil, fmt.Errorf("table %q differs", t.Name)
		}
		pairs = append(pairs, TablePair{Load: t.Load, Table: t.Name, Source: t.Tally, Target: tally, Variance: t.Variance})
	}
	return pairs, nil
}

// agreesWith reports whether the target's tally is the source's, or differs only as its variance allows.
func (t Table) agreesWith(target verify.Tally) bool {
	switch t.Variance {
	case Respelled:
		return target.Rows == t.Rows
	case Shared:
		return target.Rows > t.Rows
	}
	return target == t.Tally
}

// pairCounters does not judge the numbers, since a counter may run in steps, backwards, or in a range of its own.
func pairCounters(source, target []Counter) (pairs []CounterPair, err error) {
	if len(source) != len(target) {
		return nil, fmt.Errorf("the source tells of %d counters, and the target of %d", len(source), len(target))
	}
	for i, c := range source {
		theirs := target[i]
		if theirs.Load != c.Load || theirs.Table != c.Table || theirs.Column != c.Column {
			return nil, fmt.Errorf("the target does not tell of the counter of %q", c.Table)
		}
		pairs = append(pairs, CounterPair{Load: c.Load, Table: c.Table, Column: c.Column, Source: c.Last, Target: theirs.Last})
	}
	return pairs, nil
}
