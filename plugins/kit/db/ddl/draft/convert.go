package draft

import (
	"encoding/hex"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/xflow-etl/xflow/plugins/kit/db/ddl"
	"github.com/xflow-etl/xflow/plugins/kit/db/ddl/syntax"
)

// truthOf returns the truth value that a literal 0 or 1 stands for, or nil.
func truthOf(e *ddl.Expr) *ddl.Expr {
	truth, ok := map[string]string{"0": "false", "1": "true"}[e.Value]
	if !ok || (e.Op != ddl.OpNumber && e.Op != ddl.OpBits) {
		return nil
	}
	return &ddl.Expr{Op: ddl.OpBool, Value: truth}
}

// convert returns e in a class, or as it is if it cannot be.
func (r *resolver) convert(e *ddl.Expr, class ddl.Kind) *ddl.Expr {
	switch {
	case class == ddl.Decimal && r.classOf(e) == ddl.Bool:
		return r.count(e)
	case class == ddl.Bool && truthOf(e) != nil:
		return truthOf(e)
	case e.Op != ddl.OpText:
		return e
	}
	engine := r.table.Engine
	out := &ddl.Expr{Value: e.Value}
	switch class {
	case ddl.Bytes:
		if engine == ddl.SQLite {
			return e // To SQLite, no text equals a blob.
		}
		out = &ddl.Expr{Op: ddl.OpBytes, Value: hex.EncodeToString([]byte(e.Value))}
	case ddl.Date:
		out.Op = ddl.OpDate
	case ddl.Time:
		out.Op = ddl.OpTime
	case ddl.Timestamp, ddl.Instant:
		out.Op = ddl.OpTimestamp
		if class == ddl.Instant && engine != ddl.MySQL {
			var inUTC bool
			if out.Value, inUTC = strings.CutSuffix(e.Value, "+00"); !inUTC {
				return e
			}
		}
		if !strings.Contains(out.Value, " ") && engine != ddl.SQLite {
			out.Value += " 00:00:00"
		}
	default:
		return e
	}
	return out
}

// value resolves what fills a column: its default, or the expression that generates it.
func (r *resolver) value(sql syntax.Tokens, c *ddl.Column) (*ddl.Expr, error) {
	e, err := r.expression(sql)
	if err != nil {
		return nil, err
	}
	class := c.Type.Class()
	switch {
	case e.Op == ddl.OpNow && class == ddl.Date && r.table.Engine != ddl.SQLite:
		e.Op = ddl.OpToday
	case e.Op == ddl.OpNow && class == ddl.Time && r.table.Engine != ddl.SQLite:
		e.Op = ddl.OpTimeOfDay
	case e.Literal():
		e = stored(e, c)
	}
	e = r.convert(e, class)
	if e.Op == ddl.OpNumber && c.Type.Kind == ddl.Int && strings.ContainsAny(e.Value, ".e") {
		return nil, errors.New("it is a fraction, and the column an integer")
	}
	return e, nil
}

// stored returns a literal as a column would store it.
func stored(e *ddl.Expr, c *ddl.Column) *ddl.Expr {
	class := c.Type.Class()
	switch {
	case e.Op == ddl.OpText && (class == ddl.Decimal || class == ddl.Bool):
		return number(syntax.Canonical(e.Value)).Expr
	case e.Op == ddl.OpText && class == ddl.Bytes:
		return &ddl.Expr{Op: ddl.OpBytes, Value: hex.EncodeToString([]byte(e.Value))}
	case e.Op == ddl.OpNumber && class == ddl.Text && !strings.ContainsAny(e.Value, ".e"):
		return &ddl.Expr{Op: ddl.OpText, Value: e.Value}
	case e.Op == ddl.OpBytes && strings.HasPrefix(c.Collation.Name, "utf8"):
		// MySQL shows in hexadecimal a default with characters of four bytes.
		text, _ := hex.DecodeString(e.Value)
		return &ddl.Expr{Op: ddl.OpText, Value: string(text)}
	case e.Op == ddl.OpBits && class == ddl.BitString && c.Type.Fixed:
		return &ddl.Expr{Op: ddl.OpBits, Value: strings.Repeat("0", max(0, c.Type.Length-len(e.Value))) + e.Value}
	}
	return e
}

// A rank orders PostgreSQL's types of number, each of which it converts to the later ones by itself. It is 0 for any other type.
type rank int

const (
	rank16 rank = iota + 1
	rank32
	rank64
	rankDecimal
	rankFloat
)

var ranks = map[string]rank{"smallint": rank16, "integer": rank32, "bigint": rank64, "numeric": rankDecimal, "real": rankFloat, "double precision": rankFloat}

func rankOf(t ddl.Type) rank {
	switch t.Kind {
	case ddl.Int:
		return map[int]rank{16: rank16, 32: rank32, 64: rank64}[t.Bits]
	case ddl.Decimal:
		return rankDecimal
	case ddl.Float:
		return rankFloat
	}
	return 0
}

func number(digits string) term {
	own := rankDecimal
	if _, err := strconv.ParseInt(digits, 10, 32); err == nil {
		own = rank32
	} else if _, err := strconv.ParseInt(digits, 10, 64); err == nil {
		own = rank64
	}
	return term{&ddl.Expr{Op: ddl.OpNumber, Value: digits}, own, own}
}

// cast removes one of PostgreSQL's casts, or refuses it. Most are those that the server has added, and would add again.
func (r *resolver) cast(t term, to string) (term, error) {
	class := r.classOf(t.Expr)
	textual := to == "text" || to == "character varying" || to == "bpchar"
	switch {
	case t.Op == ddl.OpNull, textual && (class == ddl.Text || t.Op == ddl.OpNewUUID):
		return t, nil
	case t.Op == ddl.OpText && !strings.Contains(to, "()"):
		return constant(t.Value, to), nil
	case t.Op == ddl.OpNow && to == "date":
		return term{Expr: &ddl.Expr{Op: ddl.OpToday}}, nil
	case t.Op == ddl.OpNow && strings.HasPrefix(to, "timestamp"):
		return t, nil
	case class == ddl.Bool && to == "integer":
		return term{r.count(t.Expr), rank32, rank32}, nil
	case class == ddl.Decimal && ranks[to] >= t.cast && ranks[to] > 0 && (to != "real" || t.Literal()):
		t.cast = ranks[to]
		return t, nil
	}
	return term{}, fmt.Errorf("it casts to %s", strings.ReplaceAll(to, "()", ""))
}

// constant reads the text of a PostgreSQL value. One of any other type stays text until its use is known.
func constant(text, of string) term {
	switch {
	case ranks[of] > 0:
		t := number(syntax.Canonical(text))
		t.cast = ranks[of]
		return t
	case of == "bytea":
		return term{Expr: &ddl.Expr{Op: ddl.OpBytes, Value: strings.TrimPrefix(text, `\x`)}}
	case of == "bit" || of == "bit varying":
		return term{Expr: &ddl.Expr{Op: ddl.OpBits, Value: text}}
	}
	return term{Expr: &ddl.Expr{Op: ddl.OpText, Value: text}}
}

// arrayText spells an array of constants as PostgreSQL reads it.
func arrayText(elements []*ddl.Expr) (term, error) {
	escape := strings.NewReplacer(`\`, `\\`, `"`, `\"`)
	var texts []string
	for _, e := range elements {
		switch {
		case e.Op == ddl.OpNull:
			texts = append(texts, "NULL")
		case e.Op == ddl.OpNumber || e.Op == ddl.OpBool:
			texts = append(texts, e.Value)
		case e.Op == ddl.OpText && !strings.HasPrefix(e.Value, "{"):
			texts = append(texts, `"`+escape.Replace(e.Value)+`"`)
		default:
			return term{}, errors.New("it computes an array")
		}
	}
	return term{Expr: &ddl.Expr{Op: ddl.OpText, Value: "{" + strings.Join(texts, ",") + "}"}}, nil
}
