package console

import (
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

const token = "0123456789abcdef"

func TestAddressBeyondLoopbackNeedsAToken(t *testing.T) {
	for _, c := range []struct {
		opts Options
		want string
	}{
		{Options{Address: ":9090"}, "127.0.0.1:9090"},
		{Options{Address: "9090"}, "127.0.0.1:9090"},
		{Options{Address: "[::1]:9090"}, "[::1]:9090"},
		{Options{Address: "0.0.0.0:9090", Token: token}, "0.0.0.0:9090"},
		{Options{Address: "0.0.0.0:9090"}, "needs a token"},
		{Options{Address: "[::]:9090"}, "needs a token"},
		{Options{Address: ":9090", Hosts: []string{"console.example"}}, "needs a token"},
		{Options{Address: ":9090", Token: "short"}, "at least 16"},
		{Options{Address: ":99999"}, "is not an address"},
		{Options{Address: "http://localhost:9090"}, "is not an address"},
	} {
		at, err := c.opts.resolve()
		got := at.String()
		if err != nil {
			got = err.Error()
		}
		if !strings.Contains(got, c.want) {
			t.Errorf("%s: %s", c.opts.Address, got)
		}
	}
}

func TestGuards(t *testing.T) {
	// No node runs, so a request for data that passes the guards is told to wait.
	const passed = http.StatusServiceUnavailable
	const bearer, drop = "Authorization=Bearer " + token, "POST /api/aside/drop"
	for _, c := range []struct {
		token, request, host, header string
		want                         int
	}{
		{"", "GET /", "localhost:9090", "", 200},
		{"", "GET /api/status", "[::1]:9090", "", passed},
		{"", drop, "127.0.0.1:9090", "Origin=http://127.0.0.1:9090", passed},
		{"", "GET /", "other.example:9090", "", 403},
		{"", "GET /api/status", "localhost.other.example", "", 403},
		{"", "GET /metrics", "other.example", "", 403},
		{"", drop, "other.example", "Origin=http://other.example", 403},
		{"", drop, "localhost:9090", "Origin=http://other.example", 403},
		{"", drop, "localhost:9090", "Origin=http://localhost:8080", 403},
		{"", drop, "localhost:9090", "Origin=null", 403},
		{"", drop, "localhost:9090", "Sec-Fetch-Site=same-site", 403},
		{"", "GET /api/aside/drop", "localhost", "", 405},
		{token, "GET /", "console.example", "", 200},
		{token, "GET /healthz", "other.example", "", 200},
		{token, "GET /api/status", "localhost", "", 401},
		{token, "GET /api/status?token=" + token, "localhost", "", 401},
		{token, "GET /metrics", "localhost", bearer + "0", 401},
		{token, drop, "localhost", "", 401},
		{token, drop, "192.0.2.1:9090", bearer, passed},
		{token, drop, "CONSOLE.example:9090", bearer, passed},
		{token, drop, "other.example", bearer, 403},
	} {
		s := &Server{opts: Options{Token: c.token, Hosts: []string{"console.example"}, Log: slog.New(slog.DiscardHandler)}}
		method, path, _ := strings.Cut(c.request, " ")
		r, w := httptest.NewRequestWithContext(t.Context(), method, path, nil), httptest.NewRecorder()
		if name, value, ok := strings.Cut(c.header, "="); ok {
			r.Header.Set(name, value)
		}
		r.Host = c.host
		if s.routes().ServeHTTP(w, r); w.Code != c.want || w.Header().Get("Content-Security-Policy") != policy {
			t.Errorf("%+v: status %d", c, w.Code)
		}
	}
}
