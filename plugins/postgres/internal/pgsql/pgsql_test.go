package pgsql

import "testing"

func TestALiteralCannotBeClosedByItsText(t *testing.T) {
	if got := Literal(`a\'; --`); got != `E'a\\''; --'` {
		t.Errorf("it is %s", got)
	}
}
