package copybin

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/xflow-etl/xflow/sdk"
)

// A codec writes well-formed values of one type for one of the server's. The driver's
// own codecs would allocate for each value, and cost more than the server saves.
type codec struct {
	takes  sdk.Type
	append func(dst []byte, v sdk.Value) (_ []byte, ok bool)
}

var codecs = map[uint32]codec{
	pgtype.BoolOID:        {sdk.TypeBool, appendBool},
	pgtype.Int2OID:        {sdk.TypeInt, appendInt2},
	pgtype.Int4OID:        {sdk.TypeInt, appendInt4},
	pgtype.Int8OID:        {sdk.TypeInt, appendInt8},
	pgtype.Float4OID:      {sdk.TypeFloat, appendFloat4},
	pgtype.Float8OID:      {sdk.TypeFloat, appendFloat8},
	pgtype.NumericOID:     {sdk.TypeDecimal, appendNumeric},
	pgtype.TextOID:        {sdk.TypeText, appendBytes},
	pgtype.VarcharOID:     {sdk.TypeText, appendBytes},
	pgtype.BPCharOID:      {sdk.TypeText, appendBytes},
	pgtype.UUIDOID:        {sdk.TypeText, appendUUID},
	pgtype.ByteaOID:       {sdk.TypeBytes, appendBytes},
	pgtype.JSONOID:        {sdk.TypeJSON, appendBytes},
	pgtype.JSONBOID:       {sdk.TypeJSON, appendJSONB},
	pgtype.DateOID:        {sdk.TypeDate, appendDate},
	pgtype.TimestampOID:   {sdk.TypeTimestamp, appendTimestamp},
	pgtype.TimestamptzOID: {sdk.TypeTimestampTZ, appendInstant},
}

func appendBool(dst []byte, v sdk.Value) ([]byte, bool) {
	if v.Bool() {
		return append(dst, 1), true
	}
	return append(dst, 0), true
}

func appendInt2(dst []byte, v sdk.Value) ([]byte, bool) {
	n, ok := v.Int()
	return binary.BigEndian.AppendUint16(dst, uint16(n)), ok && n == int64(int16(n))
}

func appendInt4(dst []byte, v sdk.Value) ([]byte, bool) {
	n, ok := v.Int()
	return binary.BigEndian.AppendUint32(dst, uint32(n)), ok && n == int64(int32(n))
}

func appendInt8(dst []byte, v sdk.Value) ([]byte, bool) {
	n, ok := v.Int()
	return binary.BigEndian.AppendUint64(dst, uint64(n)), ok
}

func appendFloat4(dst []byte, v sdk.Value) ([]byte, bool) {
	f, ok := parseFloat(v, 32)
	return binary.BigEndian.AppendUint32(dst, math.Float32bits(float32(f))), ok
}

func appendFloat8(dst []byte, v sdk.Value) ([]byte, bool) {
	f, ok := parseFloat(v, 64)
	return binary.BigEndian.AppendUint64(dst, math.Float64bits(f)), ok
}

// parseFloat gives up on a number that is too small, since the server refuses what Go rounds to zero.
func parseFloat(v sdk.Value, bits int) (f float64, ok bool) {
	text := v.Bytes()
	f, err := strconv.ParseFloat(string(text), bits)
	return f, err == nil && !math.IsNaN(f) && (f != 0 || string(text) == "0")
}

func appendBytes(dst []byte, v sdk.Value) ([]byte, bool) { return append(dst, v.Bytes()...), true }

func appendJSONB(dst []byte, v sdk.Value) ([]byte, bool) {
	const version = 1
	return appendBytes(append(dst, version), v)
}

func appendUUID(dst []byte, v sdk.Value) ([]byte, bool) {
	text := v.Bytes()
	if len(text) != 36 || text[8] != '-' || text[13] != '-' || text[18] != '-' || text[23] != '-' {
		return dst, false
	}
	for _, group := range [...][]byte{text[:8], text[9:13], text[14:18], text[19:23], text[24:]} {
		var err error
		if dst, err = hex.AppendDecode(dst, group); err != nil {
			return dst, false
		}
	}
	return dst, true
}

// appendNumeric writes the number of groups of four digits, the power of 10,000 of
// the first, the sign, the scale, and the groups. The server drops leading and trailing zeros.
func appendNumeric(dst []byte, v sdk.Value) ([]byte, bool) {
	const longest, minus = 1000, 0x4000
	text, sign := v.Bytes(), uint64(0)
	if len(text) > 0 && text[0] == '-' {
		text, sign = text[1:], minus
	}
	if len(text) == 0 || len(text) > longest || text[0] > '9' {
		return dst, false
	}
	whole, fraction := text, []byte(nil)
	if point := slices.Index(text, '.'); point >= 0 {
		whole, fraction = text[:point], text[point+1:]
	}
	before := (len(whole) + 3) / 4
	after := (len(fraction) + 3) / 4
	dst = binary.BigEndian.AppendUint64(dst, uint64(before+after)<<48|uint64(before-1)<<32|sign<<16|uint64(len(fraction)))
	for end := len(whole) - 4*(before-1); end <= len(whole); end += 4 {
		dst = binary.BigEndian.AppendUint16(dst, uint16(digits(whole[max(0, end-4):end], 0)))
	}
	for start := 0; start < len(fraction); start += 4 {
		dst = binary.BigEndian.AppendUint16(dst, uint16(digits(fraction[start:min(start+4, len(fraction))], 4)))
	}
	return dst, true
}

// digits reads a whole number, with zeros added at its end to fill a width.
func digits(text []byte, width int) (n int) {
	for _, digit := range text {
		n = 10*n + int(digit-'0')
	}
	for range width - len(text) {
		n *= 10
	}
	return n
}

const (
	dateLength, timestampLength = len(time.DateOnly), len(time.DateTime)
	secondsInDay                = 24 * 60 * 60
	// epochDay is 1 January 2000, from which the server counts, if 1 January of the year 1 is day 1.
	epochDay = 730120
)

// The days of a year that come before each month, and all of them.
var (
	daysBefore     = [...]int{0, 31, 59, 90, 120, 151, 181, 212, 243, 273, 304, 334, 365}
	leapDaysBefore = [...]int{0, 31, 60, 91, 121, 152, 182, 213, 244, 274, 305, 335, 366}
)

// days reads the date that text starts with, if that is in the years 1 to 9999.
func days(text []byte) (n int64, ok bool) {
	if len(text) < dateLength || text[0] == '-' || text[4] != '-' {
		return 0, false
	}
	year := digits(text[:4], 0)
	month := digits(text[5:7], 0)
	day := digits(text[8:10], 0)
	if year == 0 || month < 1 || month > 12 || day < 1 {
		return 0, false
	}
	before, after := daysBefore[month-1], daysBefore[month]
	if year%4 == 0 && (year%100 != 0 || year%400 == 0) {
		before, after = leapDaysBefore[month-1], leapDaysBefore[month]
	}
	past := year - 1
	return int64(365*past + past/4 - past/100 + past/400 + before + day - epochDay), before+day <= after
}

func appendDate(dst []byte, v sdk.Value) ([]byte, bool) {
	n, ok := days(v.Bytes())
	return binary.BigEndian.AppendUint32(dst, uint32(n)), ok
}

func appendTimestamp(dst []byte, v sdk.Value) ([]byte, bool) { return appendMoment(dst, v.Bytes()) }

// appendInstant takes only those in UTC, as every database gives them.
func appendInstant(dst []byte, v sdk.Value) ([]byte, bool) {
	text, utc := bytes.CutSuffix(v.Bytes(), []byte("Z"))
	if !utc {
		return dst, false
	}
	return appendMoment(dst, text)
}

func appendMoment(dst, text []byte) ([]byte, bool) {
	const microDigits = 6
	day, ok := days(text)
	if !ok || len(text) < timestampLength {
		return dst, false
	}
	second := 3600*digits(text[11:13], 0) + 60*digits(text[14:16], 0) + digits(text[17:19], 0)
	fraction := bytes.TrimPrefix(text[timestampLength:], []byte("."))
	micros := (day*secondsInDay+int64(second))*1e6 + int64(digits(fraction, microDigits))
	return binary.BigEndian.AppendUint64(dst, uint64(micros)), len(fraction) <= microDigits
}
