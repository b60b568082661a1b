package postgres

import "testing"

func TestMoneyIsReadInAnyLocale(t *testing.T) {
	for _, c := range []struct {
		text  string
		scale int
		want  string
	}{
		{"-$1,234.50", 2, "-1234.50"}, {"$0.05", 2, "0.05"}, {"1.234,50 €", 2, "1234.50"}, {"(R$ 0,50)", 2, "-0.50"},
		{"CHF-1’234.50", 2, "-1234.50"}, {"￥0", 0, "0"}, {"د.ك. 1.500-", 3, "-1.500"},
	} {
		if got := readMoney([]byte(c.text), c.scale).String(); got != c.want {
			t.Errorf("%s gives %s, not %s", c.text, got, c.want)
		}
	}
}

func TestMajorVersion(t *testing.T) {
	for text, want := range map[string]int{"15.4 (Debian 15.4-1)": 15, "18beta1": 18, "13": 13} {
		if got := majorVersion(text); got != want {
			t.Errorf("%s gives %d", text, got)
		}
	}
}
