package expr

import (
	"fmt"
	"math/big"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/xflow-etl/xflow/sdk"
	"github.com/xflow-etl/xflow/sdk/sdktest"
)

// exacts draws numbers on both sides of the bound between the quick path and apd.
func exacts() *rapid.Generator[sdk.Value] {
	decimal := func(pattern string) *rapid.Generator[sdk.Value] {
		return rapid.Map(rapid.StringMatching(pattern), func(s string) sdk.Value { return typed(sdk.TypeDecimal, s) })
	}
	return rapid.OneOf(sdktest.Values(sdk.TypeInt), decimal(`-?(0|[1-9][0-9]{0,8})(\.[0-9]{1,9})?`),
		decimal(`-?9{7,18}(\.[059]{1,2})?`), decimal(`-?0\.0{0,17}[0-9]`), decimal(`-?[1-9][0-9]{15,40}(\.[0-9]{1,20})?`))
}

func rational(t *rapid.T, v sdk.Value) *big.Rat {
	r, ok := new(big.Rat).SetString(v.String())
	if !ok || v.Check() != nil {
		t.Fatalf("%s is not a sound number", show(v))
	}
	return r
}

func ofPair(t *rapid.T, source string, a, b sdk.Value) sdk.Value {
	run := &sdk.Rows{Table: sdk.Table{Columns: []sdk.Column{{Name: "a"}, {Name: "b"}}}}
	v, err := evaluate(source, run, []sdk.Value{a, b})
	if err != nil {
		t.Fatalf("%s with %v and %v: %v", source, a, b, err)
	}
	return v
}

func truncated(r *big.Rat) *big.Rat { return new(big.Rat).SetInt(new(big.Int).Quo(r.Num(), r.Denom())) }

func TestArithmeticAgreesWithBig(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		for range 5 {
			a, b := exacts().Draw(t, "a"), exacts().Draw(t, "b")
			x, y := rational(t, a), rational(t, b)
			want := map[string]*big.Rat{"+": new(big.Rat).Add(x, y), "-": new(big.Rat).Sub(x, y), "*": new(big.Rat).Mul(x, y)}
			if y.Sign() != 0 {
				want["/"] = new(big.Rat).Quo(x, y)
				want["%"] = new(big.Rat).Sub(x, new(big.Rat).Mul(y, truncated(want["/"])))
			}
			for op, exact := range want {
				got := rational(t, ofPair(t, "row.a "+op+" row.b", a, b))
				off, allowed := new(big.Rat).Sub(got, exact), new(big.Rat)
				if _, ends := exact.FloatPrec(); !ends {
					allowed.SetString("1e-33")
					allowed.Abs(allowed.Mul(allowed, exact))
				}
				if off.Abs(off).Cmp(allowed) > 0 {
					t.Fatalf("%v %s %v = %s, want %s", a, op, b, got.FloatString(60), exact.FloatString(60))
				}
			}
			order := x.Cmp(y)
			if got, want := ofPair(t, "[row.a < row.b, row.a == row.b, row.a >= row.b, row.a == row.a * 1.00]", a, b).String(),
				fmt.Sprintf("[%t,%t,%t,true]", order < 0, order == 0, order >= 0); got != want {
				t.Fatalf("%v against %v: %s, want %s", a, b, got, want)
			}
		}
	})
}

func TestRoundingAgreesWithBig(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		a, places := exacts().Draw(t, "a"), rapid.IntRange(0, 12).Draw(t, "places")
		x := rational(t, a)
		// FloatString rounds halves away from zero.
		rounded, _ := new(big.Rat).SetString(x.FloatString(places))
		floor := new(big.Rat).SetInt(new(big.Int).Div(x.Num(), x.Denom()))
		ceil := new(big.Rat).Set(floor)
		if !x.IsInt() {
			ceil.Add(ceil, big.NewRat(1, 1))
		}
		for source, want := range map[string]*big.Rat{"round(row.a, row.b)": rounded, "floor(row.a)": floor, "ceil(row.a)": ceil, "trunc(row.a)": truncated(x)} {
			if got := ofPair(t, source, a, sdk.Int(int64(places))); rational(t, got).Cmp(want) != 0 {
				t.Fatalf("%s of %v and %d = %v, want %s", source, a, places, got, want.FloatString(places))
			}
		}
	})
}

func TestMomentsAreInTheOrderOfTime(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		values := sdktest.Values(sdk.Type(rapid.IntRange(int(sdk.TypeDate), int(sdk.TypeTimestampTZ)).Draw(t, "type"))).
			Filter(func(v sdk.Value) bool { _, ok := v.Time(); return ok })
		a, b := values.Draw(t, "a"), values.Draw(t, "b")
		x, _ := a.Time()
		y, _ := b.Time()
		if got := ofPair(t, "row.a < row.b", a, b); got.Bool() != x.Before(y) {
			t.Fatalf("%v < %v is %v", a, b, got)
		}
	})
}

func TestTextSurvivesALiteralAndJSON(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := sdktest.Texts().Draw(t, "text")
		var literal strings.Builder
		for _, r := range text {
			if r > 0xff && r != '\ufeff' {
				literal.WriteRune(r)
			} else {
				fmt.Fprintf(&literal, `\u%04x`, r)
			}
		}
		for _, source := range []string{`"` + literal.String() + `"`, `jsondecode(tostring([row.a]))[0]`} {
			if got := ofPair(t, source, sdk.Text(text), sdk.Null()); !got.Equal(sdk.Text(text)) {
				t.Fatalf("%s = %q, want %q", source, got, text)
			}
		}
	})
}
