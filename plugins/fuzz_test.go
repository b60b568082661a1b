package plugins_test

import (
	"bytes"
	"io"
	"testing"

	"github.com/xflow-etl/xflow/plugins"
	"github.com/xflow-etl/xflow/sdk"
	"github.com/xflow-etl/xflow/sdk/sdktest"
)

// Each protocol reads any body as a sound batch, or calls it bad input.
func FuzzUnwrap(f *testing.F) {
	var protocols []sdk.Protocol
	for _, s := range plugins.All() {
		if s.Kind() != sdk.KindProtocol {
			continue
		}
		p, err := sdktest.Open[sdk.Protocol](sdktest.NewHost(f), s, nil)
		must(f, err)
		protocols = append(protocols, p)
		for seed := range 6 {
			var body bytes.Buffer
			must(f, p.Wrap(f.Context(), &body, sdktest.Batches().Example(seed)))
			f.Add(body.Bytes())
		}
	}
	f.Fuzz(func(t *testing.T, body []byte) {
		for _, p := range protocols {
			batch, err := p.Unwrap(t.Context(), body)
			if err != nil {
				mustBeBad(t, err)
				continue
			}
			_, err = batch.WriteTo(io.Discard)
			must(t, err)
		}
	})
}
