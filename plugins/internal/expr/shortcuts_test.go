package expr

import (
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/xflow-etl/xflow/sdk"
	"github.com/xflow-etl/xflow/sdk/sdktest"
)

func TestSmallComparisonAgreesWithDigits(t *testing.T) {
	numbers := rapid.OneOf(rapid.Map(exacts(), sdk.Value.String), rapid.StringMatching(`-?[01](\.[01]{1,3})?`))
	rapid.Check(t, func(t *rapid.T) {
		for range 20 {
			a, b := numbers.Draw(t, "a"), numbers.Draw(t, "b")
			if got, ok := compareSmall(a, b); ok && got != compareSigned(a, b, '.') {
				t.Fatalf("%s against %s gives %d", a, b, got)
			}
		}
	})
}

func TestRecasingAgreesWithStrings(t *testing.T) {
	texts := rapid.OneOf(sdktest.Texts(), rapid.StringMatching("[@AZ\\[`az{\x7f0ß]{0,8}"))
	rapid.Check(t, func(t *rapid.T) {
		a, b := texts.Draw(t, "a"), texts.Draw(t, "b")
		got := ofPair(t, `"${upper(row.a)}|${lower(row.b)}|${upper(row.b)}"`, sdk.Text(a), sdk.Text(b))
		if want := strings.ToUpper(a) + "|" + strings.ToLower(b) + "|" + strings.ToUpper(b); got.String() != want {
			t.Fatalf("got %q, want %q", got, want)
		}
	})
}
