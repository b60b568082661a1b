package postgres

import (
	"bytes"
	"testing"
)

func TestPlainASCIIHasNoZeroAndNoHighByteAnywhere(t *testing.T) {
	for length := 1; length <= 17; length++ {
		for at := range length {
			for b := range 256 {
				text := bytes.Repeat([]byte{1}, length)
				text[at] = byte(b)
				if got := isPlainASCII(text); got != (b > 0 && b < 128) {
					t.Fatalf("%q: got %t", text, got)
				}
			}
		}
	}
}
