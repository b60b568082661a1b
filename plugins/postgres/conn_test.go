package postgres

import (
	"net"
	"strings"
	"testing"

	"github.com/xflow-etl/xflow/sdk"
)

func TestAFailedConnectionNamesAddressAndCauseOnce(t *testing.T) {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	address := l.Addr().String()
	if err := l.Close(); err != nil {
		t.Fatal(err)
	}
	d, err := Dialect(sdk.Secret("postgres://user:hunter2@" + address + "/name"))
	if err != nil {
		t.Fatal(err)
	}
	if _, err = d.Connect(t.Context()); err == nil {
		t.Fatal("it connected to a closed port")
	}
	for part, want := range map[string]int{address: 1, "refused": 1, "hunter2": 0, "\n": 0} {
		if got := strings.Count(err.Error(), part); got != want {
			t.Errorf("%q has %q %d times, not %d", err, part, got, want)
		}
	}
}
