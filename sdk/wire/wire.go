// Package wire is the Go side of plugin.proto, shared by xflow and the SDK.
// The .proto file is the contract; this package may change in any release.
package wire

import (
	"fmt"

	"github.com/hashicorp/go-plugin"
)

// Module is the Go module that holds xflow and its SDK.
const Module = "github.com/xflow-etl/xflow"

// MaxPayload is the most bytes that a batch or a stage's output may hold.
const MaxPayload = 256 << 20

// MaxMessage is the gRPC message limit: an inline payload and its envelope.
const MaxMessage = MaxPayload + 16<<20

// Window is the gRPC flow-control window; the default makes inline payloads crawl.
const Window = 4 << 20

// The variables that xflow sets for a plugin process.
const (
	EnvHost     = "XFLOW_PLUGIN_HOST"
	EnvMemoryFD = "XFLOW_PLUGIN_MEMORY_FD"
)

// PluginName is the name under which go-plugin dispenses the service.
const PluginName = "xflow"

// Handshake returns the go-plugin handshake of this protocol version.
func Handshake() plugin.HandshakeConfig {
	return plugin.HandshakeConfig{ProtocolVersion: 1, MagicCookieKey: "XFLOW_PLUGIN", MagicCookieValue: "1"}
}

// Memory is the mapping shared by xflow and one plugin process. It is nil
// where payloads travel inline.
type Memory []byte

// Slice returns the bytes of r, or nil if r is nil.
func (m Memory) Slice(r *Region) ([]byte, error) {
	if r == nil {
		return nil, nil
	}
	size := uint64(len(m))
	if r.Offset > size || r.Length > size-r.Offset {
		return nil, fmt.Errorf("%d bytes at %d lie outside the %d bytes of shared memory", r.Length, r.Offset, size)
	}
	end := r.Offset + r.Length
	return m[r.Offset:end:end], nil
}

// Size returns how many bytes p holds.
func (p *Payload) Size() int { return len(p.GetInline()) + int(p.GetRegion().GetLength()) }

// Bytes returns the content of p without copying it.
func (m Memory) Bytes(p *Payload) ([]byte, error) {
	if p.GetRegion() == nil {
		return p.GetInline(), nil
	}
	return m.Slice(p.GetRegion())
}
