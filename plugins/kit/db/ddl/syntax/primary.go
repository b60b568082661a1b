package syntax

import (
	"errors"
	"fmt"
	"strings"

	"github.com/xflow-etl/xflow/plugins/kit/db/ddl"
)

func (p *parser) unary() *ddl.Expr {
	switch {
	case p.rest.Take("-"):
		e := p.nested(p.unary)
		if e.Op == ddl.OpNumber && !strings.HasPrefix(e.Value, "-") {
			return leaf(ddl.OpNumber, "-"+e.Value)
		}
		return node(ddl.OpNegate, e)
	case p.rest.Starts("+") && len(p.rest) > 1 && p.rest[1].Kind == Number:
		p.rest.Next()
	case p.engine == ddl.MySQL && p.rest.Take("!"):
		return node(ddl.OpNot, p.nested(p.unary))
	}
	e := p.primary()
	for p.rest.Take("::") {
		e = &ddl.Expr{Op: OpCast, Value: p.typeName(), Args: []*ddl.Expr{e}}
	}
	return e
}

func (p *parser) typeName() string {
	name := strings.ToLower(p.rest.Next().Text)
	for {
		switch {
		case p.rest.Starts("."):
			name += p.rest.Next().Text + p.rest.Next().Text
		case p.rest.Starts("varying", "precision", "with time zone", "without time zone", "time zone", "zone"):
			name += " " + strings.ToLower(p.rest.Next().Text)
		case p.rest.Starts("("):
			p.rest.Item()
			name += "()"
		case p.rest.Take("[ ]"):
			name += "[]"
		default:
			return name
		}
	}
}

// Canonical returns a number as [ddl.OpNumber] has it, if it is one.
func Canonical(number string) string {
	digits, negative := strings.CutPrefix(strings.ToLower(number), "-")
	digits, exponent, scaled := strings.Cut(digits, "e")
	whole, fraction, pointed := strings.Cut(digits, ".")
	if whole+fraction == "" {
		return number
	}
	out := strings.TrimLeft(whole, "0")
	if out == "" {
		out = "0"
	}
	switch {
	case fraction != "":
		out += "." + fraction
	case pointed:
		out += ".0"
	}
	if scaled {
		out += "e" + exponent
	}
	if negative {
		return "-" + out
	}
	return out
}

var (
	constants = map[Kind]ddl.Op{String: ddl.OpText, Bytes: ddl.OpBytes, Bits: ddl.OpBits}
	// clocks are written with or without brackets, which may hold a precision.
	clocks = map[string]ddl.Op{
		"current_timestamp": ddl.OpNow, "localtimestamp": ddl.OpNow, "current_date": ddl.OpToday, "current_time": ddl.OpTimeOfDay,
	}
)

func (p *parser) primary() *ddl.Expr {
	switch {
	case p.rest.Take("("):
		e := p.expression()
		p.expect(")")
		return e
	case p.rest.Take("NULL"):
		return leaf(ddl.OpNull, "")
	case p.rest.Starts("TRUE", "FALSE"):
		return leaf(ddl.OpBool, strings.ToLower(p.rest.Next().Text))
	case p.rest.Take("CASE"):
		return p.cases()
	case p.engine == ddl.Postgres && p.rest.Take("ARRAY ["):
		return node(OpArray, p.list("]")...)
	case p.engine == ddl.Postgres && p.rest.Take("LOCALTIME"):
		p.rest.Bracketed()
		return leaf(ddl.OpTimeOfDay, "")
	case p.rest.Starts("DATE", "TIME", "TIMESTAMP") && len(p.rest) > 1 && p.rest[1].Kind == String:
		p.rest.Next()
	case len(p.rest) == 0, p.rest[0].Kind == Mark, p.rest.Starts("SELECT"), p.engine == ddl.MySQL && p.rest.Starts("INTERVAL"):
		return p.unexpected()
	}
	t := p.rest.Next()
	switch t.Kind {
	case Unclear:
		return p.fail(errors.New("the catalogue does not show its text exactly"))
	case Number:
		return leaf(ddl.OpNumber, Canonical(t.Text))
	case Word, Name:
		return p.named(t)
	}
	return leaf(constants[t.Kind], t.Text)
}

// named reads a column or a call.
func (p *parser) named(t Token) *ddl.Expr {
	if op, ok := clocks[strings.ToLower(t.Text)]; ok && t.Kind == Word {
		p.rest.Bracketed()
		return leaf(op, "")
	}
	qualifier := ""
	for p.rest.Take(".") {
		qualifier = t.Text + "."
		t = p.rest.Next()
	}
	switch {
	case p.rest.Take("("):
		return p.call(qualifier + strings.ToLower(t.Text))
	case qualifier != "" && p.engine != ddl.SQLite:
		return p.unexpected()
	}
	return leaf(ddl.OpColumn, t.Text)
}

// list reads expressions up to a closing bracket.
func (p *parser) list(end string) (items []*ddl.Expr) {
	if p.rest.Take(end) {
		return nil
	}
	for more := true; more; more = p.rest.Take(",", "FROM", "FOR") {
		items = append(items, p.expression())
	}
	p.expect(end)
	return items
}

func (p *parser) cases() *ddl.Expr {
	var subject *ddl.Expr
	if !p.rest.Starts("WHEN") {
		subject = p.expression()
	}
	e := node(ddl.OpCase)
	for p.rest.Take("WHEN") {
		condition := p.expression()
		if subject != nil {
			condition = node(ddl.OpEqual, subject, condition)
		}
		p.expect("THEN")
		e.Args = append(e.Args, condition, p.expression())
	}
	otherwise := leaf(ddl.OpNull, "")
	if p.rest.Take("ELSE") {
		otherwise = p.expression()
	}
	p.expect("END")
	e.Args = append(e.Args, otherwise)
	return e
}

// functions has those that every engine with that name means alike, and ownFunctions the rest.
var (
	functions = map[string]ddl.Op{
		"lower": ddl.OpLower, "upper": ddl.OpUpper, "abs": ddl.OpAbs, "coalesce": ddl.OpCoalesce, "nullif": ddl.OpNullIf,
		"trim": ddl.OpTrim, "round": ddl.OpRound, "substr": ddl.OpSubstring, "substring": ddl.OpSubstring,
	}
	ownFunctions = map[ddl.Engine]map[string]ddl.Op{
		ddl.Postgres: {
			"length": ddl.OpLength, "char_length": ddl.OpLength, "character_length": ddl.OpLength, "octet_length": ddl.OpByteLength,
			"btrim": ddl.OpTrim, "left": ddl.OpSubstring, "mod": ddl.OpRemainder,
			"now": ddl.OpNow, "transaction_timestamp": ddl.OpNow, "gen_random_uuid": ddl.OpNewUUID, "uuid_generate_v4": ddl.OpNewUUID, "uuidv4": ddl.OpNewUUID,
		},
		ddl.MySQL: {
			"char_length": ddl.OpLength, "length": ddl.OpByteLength, "octet_length": ddl.OpByteLength, "lcase": ddl.OpLower, "ucase": ddl.OpUpper,
			"concat": ddl.OpConcat, "ifnull": ddl.OpCoalesce, "if": ddl.OpCase, "left": ddl.OpSubstring, "regexp_like": ddl.OpMatches,
			"now": ddl.OpNow, "curdate": ddl.OpToday, "curtime": ddl.OpTimeOfDay, "uuid": ddl.OpNewUUID,
		},
		ddl.SQLite: {
			"length": ddl.OpLength, "ifnull": ddl.OpCoalesce, "iif": ddl.OpCase, "datetime": ddl.OpNow, "date": ddl.OpToday, "time": ddl.OpTimeOfDay,
		},
	}
)

// call reads what follows a function's opening bracket.
func (p *parser) call(name string) *ddl.Expr {
	op, ok := functions[name]
	if !ok {
		op, ok = ownFunctions[p.engine][name]
	}
	refusal := fmt.Errorf("it calls %s()", name)
	if !ok {
		return p.fail(refusal)
	}
	switch op {
	case ddl.OpNow, ddl.OpToday, ddl.OpTimeOfDay, ddl.OpNewUUID:
		if p.engine == ddl.SQLite && p.rest.Next() != (Token{String, "now"}) {
			return p.fail(refusal)
		}
		if len(p.rest) > 0 && p.rest[0].Kind == Number {
			p.rest.Next()
		}
		if !p.rest.Take(")") {
			return p.fail(refusal)
		}
		return leaf(op, "")
	case ddl.OpTrim:
		p.rest.Take("BOTH FROM")
	}
	args := p.list(")")
	switch {
	case name == "left" && len(args) == 2:
		return node(op, args[0], leaf(ddl.OpNumber, "1"), args[1])
	case op == ddl.OpRound && len(args) == 1:
		return node(op, args[0], leaf(ddl.OpNumber, "0"))
	case len(args) == 0, op == ddl.OpTrim && len(args) > 1:
		return p.fail(refusal)
	}
	return node(op, args...)
}
