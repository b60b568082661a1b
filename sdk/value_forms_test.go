package sdk_test

import (
	"math/rand/v2"
	"regexp"
	"strconv"
	"testing"

	"github.com/xflow-etl/xflow/sdk"
)

func TestCheckFollowsTheGrammarOfEachType(t *testing.T) {
	const (
		whole    = `-?(0|[1-9]\d*)`
		date     = `-?\d{4,}-(0\d|1[0-2])-([0-2]\d|3[01])`
		minutes  = `:[0-5]\d:[0-5]\d(\.\d*[1-9])?`
		hour     = `([01]\d|2[0-3])`
		infinity = `|-?Infinity`
	)
	forms := []struct {
		typ     sdk.Type
		grammar string
		seeds   []string
	}{
		{sdk.TypeInt, `0|-?[1-9]\d*`, []string{"0", "-12", "9223372036854775807", "-9223372036854775808", "999999999999999999"}},
		{sdk.TypeDecimal, whole + `(\.\d+)?|NaN` + infinity, []string{"0.50", "-12", "NaN", "-Infinity"}},
		{sdk.TypeDate, date + infinity, []string{"2026-12-31", "-12026-00-00", "Infinity"}},
		{sdk.TypeTime, `-?\d{2,}` + minutes, []string{"08:30:59", "-838:59:00.25"}},
		{sdk.TypeTimestamp, date + "T" + hour + minutes + infinity, []string{"2026-01-05T23:30:00", "-0001-12-31T00:00:00.1"}},
		{sdk.TypeTimestampTZ, date + "T" + hour + minutes + `(Z|[+-]` + hour + `:[0-5]\d)` + infinity, []string{"2026-01-05T23:30:00Z", "2026-12-31T00:00:00.1-23:59"}},
	}
	random := rand.New(rand.NewPCG(1, 2))
	for _, form := range forms {
		grammar := regexp.MustCompile(`^(?:` + form.grammar + `)$`)
		for i := range 20_000 {
			text := mistype(random, form.seeds[i%len(form.seeds)])
			value := sdk.Raw(form.typ, []byte(text))
			want := grammar.MatchString(text)
			if form.typ == sdk.TypeInt {
				number, err := strconv.ParseInt(text, 10, 64)
				want = want && err == nil
				if got, ok := value.Int(); got != number || ok != (err == nil) {
					t.Fatalf("%q is read as %d, %t", text, got, ok)
				}
			}
			if err := value.Check(); (err == nil) != want {
				t.Fatalf("%s %q: well formed is %t, and Check gives %v", form.typ, text, want, err)
			}
		}
	}
}

// mistype drops, adds or replaces up to two characters.
func mistype(random *rand.Rand, text string) string {
	const keys = "0012345699-+:.TZ /"
	for range random.IntN(3) {
		from := random.IntN(len(text) + 1)
		to := min(from+random.IntN(2), len(text))
		text = text[:from] + keys[random.IntN(len(keys)):][:random.IntN(2)] + text[to:]
	}
	return text
}
