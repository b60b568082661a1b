package verify

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"encoding/json"
	"math"
	"math/big"
	"strconv"
	"strings"
	"time"

	"github.com/xflow-etl/xflow/sdk"
)

// An ID stands for a row's key. IDs are spread evenly, and are ordered alike
// everywhere, which keys are not: each database has its own collation.
type ID [16]byte

// A hasher digests rows. It keeps its memory from one to the next.
type hasher struct {
	buffer []byte
}

func (h *hasher) sum(values []sdk.Value) [sha256.Size]byte {
	h.buffer = h.buffer[:0]
	for _, v := range values {
		start := len(h.buffer)
		h.buffer = canonical(h.buffer, v)
		length := uint32(len(h.buffer) - start)
		if v.IsNull() {
			length = math.MaxUint32
		}
		h.buffer = binary.BigEndian.AppendUint32(h.buffer, length)
	}
	return sha256.Sum256(h.buffer)
}

func (h *hasher) id(key []sdk.Value) ID {
	sum := h.sum(key)
	return ID(sum[:len(ID{})])
}

func (h *hasher) row(values []sdk.Value) uint64 { return rowHash(h.sum(values)) }

// rowHash is never 0, which stands for a row that is not there.
func rowHash(digest [sha256.Size]byte) uint64 { return binary.BigEndian.Uint64(digest[:]) | 1 }

// canonical appends a form of v that is the same wherever its meaning is: 1.50
// and 1.5, true and 1, one instant in two zones, JSON in any layout.
func canonical(dst []byte, v sdk.Value) []byte {
	switch v.Type() {
	case sdk.TypeBool:
		if v.Bool() {
			return append(dst, '1')
		}
		return append(dst, '0')
	case sdk.TypeDecimal:
		return appendDecimal(dst, v.Bytes())
	case sdk.TypeFloat:
		if f, ok := v.Float(); ok && !math.IsInf(f, 0) {
			return appendDecimal(dst, strconv.AppendFloat(nil, f, 'f', -1, 64))
		}
	case sdk.TypeTimestamp:
		return append(dst, bytes.TrimSuffix(v.Bytes(), []byte("T00:00:00"))...)
	case sdk.TypeTimestampTZ:
		if text := v.Bytes(); !bytes.HasSuffix(text, []byte("Z")) {
			if at, ok := v.Time(); ok {
				return at.UTC().AppendFormat(dst, time.RFC3339Nano)
			}
		}
	case sdk.TypeJSON:
		return appendJSON(dst, v.Bytes())
	default:
	}
	return v.Append(dst)
}

func appendDecimal(dst, text []byte) []byte {
	if bytes.IndexByte(text, '.') >= 0 {
		text = bytes.TrimSuffix(bytes.TrimRight(text, "0"), []byte("."))
	}
	if string(text) == "-0" {
		text = text[1:]
	}
	return append(dst, text...)
}

func appendJSON(dst, text []byte) []byte {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	var value any
	if decoder.Decode(&value) != nil {
		return append(dst, text...)
	}
	// What has been decoded can be encoded, and its keys come out sorted.
	sorted, _ := json.Marshal(exactNumbers(value))
	return append(dst, sorted...)
}

// exactNumbers writes each number of a JSON value in one way.
func exactNumbers(value any) any {
	switch v := value.(type) {
	case map[string]any:
		for key := range v {
			v[key] = exactNumbers(v[key])
		}
	case []any:
		for i := range v {
			v[i] = exactNumbers(v[i])
		}
	case json.Number:
		const longestExponent = 4
		if _, exponent, _ := strings.Cut(strings.ToLower(string(v)), "e"); len(exponent) <= longestExponent {
			if r, ok := new(big.Rat).SetString(string(v)); ok {
				digits, _ := r.FloatPrec()
				return json.Number(r.FloatString(digits))
			}
		}
	}
	return value
}
