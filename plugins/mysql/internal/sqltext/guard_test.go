package sqltext

import "testing"

func TestOnlyAWholeBodyCountsAsGuarded(t *testing.T) {
	const guard = "IF @v IS NULL THEN "
	for body, want := range map[string]bool{
		guard + "SET NEW.a = NOW(); END IF":                                             true,
		"begin\n-- why\nif (@v is null) then CALL p(); end if;\nend":                    true,
		guard + "BEGIN IF (a != b) OR c THEN DO 1; ELSE DO 2; END IF; END; END IF":      true,
		guard + "SET NEW.a = IF(b, 'x', 'y'); DROP TEMPORARY TABLE IF EXISTS t; END IF": true,

		"SET NEW.a = NOW()":                                                      false,
		"IF @w IS NULL THEN DO 1; END IF":                                        false,
		"IF @v IS NOT NULL THEN DO 1; END IF":                                    false,
		"IF @v IS NULL OR a THEN DO 1; END IF":                                   false,
		guard + "DO 1; ELSE DO 2; END IF":                                        false,
		guard + "DO 1; ELSEIF a THEN DO 2; END IF":                               false,
		guard + "SET NEW.a = IF(b, 1, 2); ELSE DO 2; END IF":                     false,
		"BEGIN DO 1; " + guard + "DO 2; END IF; END":                             false,
		"BEGIN " + guard + "DO 1; END IF; DO 2; END":                             false,
		"BEGIN " + guard + "DO 1; END IF; IF a THEN DO 2; END IF; END":           false,
		"BEGIN " + guard + "DO 'it's'; END IF; IF a THEN DO 'it's'; END IF; END": false,
	} {
		if got := GuardedBy("v", body); got != want {
			t.Errorf("got %v for %s", got, body)
		}
	}
}
