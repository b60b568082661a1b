package amqp

import "testing"

func TestAddressShowsNoPartOfAPassword(t *testing.T) {
	const invalid = "an invalid URL"
	for text, want := range map[string]string{
		"amqps://user:se%2Fcret@host:5671/a%40b?heartbeat=5": "amqps://host:5671/a%40b",
		"amqp://user:/secret@host":                           invalid,
		"amqp://user:12/secret@host":                         invalid,
		"amqp://user:1234#x@host":                            invalid,
		"amqp://user:p@secret?x@host":                        invalid,
	} {
		if got := Address(text); got != want {
			t.Errorf("%s is shown as %s", text, got)
		}
	}
}
