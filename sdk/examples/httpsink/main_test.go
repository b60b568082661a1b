package main

import (
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"

	"github.com/xflow-etl/xflow/sdk"
	"github.com/xflow-etl/xflow/sdk/sdktest"
)

const token = "open-sesame"

// A ledger is a web service that takes each idempotency key once.
type ledger struct {
	mu   sync.Mutex
	seen map[string]bool
	text string
}

func (l *ledger) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	l.mu.Lock()
	defer l.mu.Unlock()
	switch key := r.Header.Get("Idempotency-Key"); {
	case r.Header.Get("Authorization") != "Bearer "+token:
		w.WriteHeader(http.StatusUnauthorized)
	case err != nil:
		w.WriteHeader(http.StatusBadRequest)
	case !l.seen[key]:
		l.seen[key], l.text = true, l.text+string(body)
	}
}

func (l *ledger) read() (string, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text, nil
}

func serve(t *testing.T, h http.Handler) sdktest.Settings {
	server := httptest.NewServer(h)
	t.Cleanup(server.Close)
	return sdktest.Settings{"url": server.URL, "token": token}
}

func TestConforms(t *testing.T) {
	l := &ledger{seen: map[string]bool{}}
	sdktest.Check(t, service, sdktest.Fixture{Setup: func() sdktest.Settings { return serve(t, l) }, Observe: l.read})
}

func post(t *testing.T, h http.Handler) (*sdktest.Host, error) {
	host := sdktest.NewHost(t)
	s, err := sdktest.Open[sdk.Sink](host, service, serve(t, h))
	if err != nil {
		t.Fatal(err)
	}
	rows := &sdk.Rows{Table: sdk.Table{Name: "t", Columns: []sdk.Column{{Name: "id"}, {Name: "v"}}}}
	rows.Append(sdk.Row{Values: []sdk.Value{sdk.Int(1), sdk.Raw(sdk.TypeDecimal, []byte("0.10"))}})
	rows.Append(sdk.Row{Values: []sdk.Value{sdk.Int(2), sdk.Text("\xb1")}})
	return host, s.Write(t.Context(), sdk.Mark{Stream: "s", Epoch: 1, Seq: 1}, &sdk.Batch{Rows: []*sdk.Rows{rows}, Origin: "shop"})
}

func TestBody(t *testing.T) {
	l := &ledger{seen: map[string]bool{}}
	host, err := post(t, l)
	if got, _ := l.read(); err != nil || len(host.Aside) != 1 || got != `{"origin":"shop","table":"t","op":"insert","row":{"id":1,"v":"0.10"}}`+"\n" {
		t.Errorf("posted %s, set aside %d, %v", got, len(host.Aside), err)
	}
}

func TestOnlyARefusalIsBad(t *testing.T) {
	for status, bad := range map[int]bool{http.StatusFound: false, http.StatusUnprocessableEntity: true, http.StatusServiceUnavailable: false} {
		_, err := post(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.Method == http.MethodPost {
				w.Header().Set("Location", "/login")
				w.WriteHeader(status)
			}
		}))
		if err == nil || errors.Is(err, sdk.ErrBad) != bad {
			t.Errorf("status %d gave %v", status, err)
		}
	}
}
