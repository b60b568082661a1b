// Command httpsink posts each batch of records to a web service, as JSON Lines.
package main

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"time"
	"unicode/utf8"

	"github.com/xflow-etl/xflow/sdk"
)

var service = sdk.NewSink(sdk.Info{Code: "http", Summary: "Posts records as JSON Lines, with an idempotency key.", Carries: sdk.ContentRecords},
	func(_ context.Context, env *sdk.Env, s settings) (sdk.Sink, error) {
		// A redirect would turn the POST into a GET, whose success means nothing.
		stay := func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
		return sink{s, env, &http.Client{Timeout: s.Timeout, CheckRedirect: stay}}, nil
	})

func main() { sdk.Serve(service) }

type settings struct {
	URL     string        `xflow:"url,required" doc:"Where to post. The service must pass over an Idempotency-Key that it has had."`
	Token   sdk.Secret    `xflow:"token" doc:"Sent as a bearer token."`
	Timeout time.Duration `xflow:"timeout" default:"1m" doc:"How long one request may take."`
}

func (s settings) Validate() error {
	if u, err := url.Parse(s.URL); err != nil || (u.Scheme != "http" && u.Scheme != "https") || u.Host == "" || u.User != nil {
		return errors.New("url: must start with http:// or https://, and hold no password")
	}
	return nil
}

type sink struct {
	settings
	env    *sdk.Env
	client *http.Client
}

func (s sink) Write(ctx context.Context, m sdk.Mark, b *sdk.Batch) error {
	body, err := s.encode(b)
	if err != nil || len(body) == 0 {
		return err
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, s.URL, bytes.NewReader(body))
	if err != nil {
		return err
	}
	// A batch that comes again has the same mark, and so the same key.
	req.Header.Set("Idempotency-Key", fmt.Sprintf("%.12x-%d-%d", sha256.Sum256([]byte(m.Stream)), m.Epoch, m.Seq))
	req.Header.Set("Content-Type", "application/jsonl")
	if s.Token != "" {
		req.Header.Set("Authorization", "Bearer "+string(s.Token))
	}
	reply, err := s.client.Do(req)
	if err != nil {
		return err
	}
	defer reply.Body.Close()
	switch {
	case reply.StatusCode/100 == 2:
		return nil
	case reply.StatusCode == http.StatusUnprocessableEntity:
		return sdk.Bad(fmt.Errorf("the service refuses these records: %s", reply.Status))
	}
	return fmt.Errorf("the service answers %s", reply.Status)
}

type change struct {
	Origin string         `json:"origin"`
	Table  string         `json:"table"`
	Op     string         `json:"op"`
	Row    map[string]any `json:"row"`
	Old    map[string]any `json:"old,omitempty"`
}

func (s sink) encode(b *sdk.Batch) ([]byte, error) {
	var body bytes.Buffer
	encoder := json.NewEncoder(&body)
	for _, run := range b.Rows {
		for _, row := range run.All() {
			values, errNew := object(run.Table, row.Values)
			old, errOld := object(run.Table, row.Old)
			err := errors.Join(errNew, errOld)
			if err == nil {
				err = encoder.Encode(change{b.Origin, run.Table.Name, row.Op.String(), values, old})
			} else {
				err = s.env.SetAside(sdk.Aside{Rows: run, Row: row, Reason: err})
			}
			if err != nil {
				return nil, err
			}
		}
	}
	return body.Bytes(), nil
}

// object gives decimals and floats as text, so that no reader rounds them.
func object(t sdk.Table, values []sdk.Value) (map[string]any, error) {
	members := map[string]any{}
	for i, v := range values {
		switch name := t.Columns[i].Name; v.Type() {
		case sdk.TypeAbsent:
		case sdk.TypeNull:
			members[name] = nil
		case sdk.TypeBool, sdk.TypeInt, sdk.TypeJSON:
			members[name] = json.RawMessage(v.Bytes())
		case sdk.TypeBytes:
			members[name] = base64.StdEncoding.EncodeToString(v.Bytes())
		default:
			if members[name] = v.String(); !utf8.Valid(v.Bytes()) {
				return nil, fmt.Errorf("column %q is not UTF-8, as JSON must be", name)
			}
		}
	}
	return members, nil
}
