package image

import (
	"net/netip"
	"strconv"

	"github.com/google/uuid"

	"github.com/xflow-etl/xflow/plugins/mysql/internal/dump"
	"github.com/xflow-etl/xflow/sdk"
)

// addressReader reads MariaDB's UUID, INET4 or INET6, which the log has as a BINARY.
func addressReader(base string, col *column) reader {
	size, spell := 16, appendInet6
	switch base {
	case "uuid":
		spell = func(dst, data []byte) []byte { return append(dst, uuid.UUID(data).String()...) }
	case "inet4":
		size, spell = 4, appendInet4
	}
	if col.size != size {
		return nil
	}
	return spelled(sdk.TypeText, func(dst, data []byte) []byte { return spell(dst, pad(nil, data, size)) })
}

func appendInet4(dst, data []byte) []byte { return netip.AddrFrom4([4]byte(data)).AppendTo(dst) }

// appendInet6 differs from the usual form: it shortens even one group of zeros, and has dots in an IPv4-compatible address.
func appendInet6(dst, data []byte) []byte {
	const groups = 8
	group := func(i int) uint64 { return dump.BigEndian(data[2*i : 2*i+2]) }
	gap, gapLength := -1, 0
	for i, run := 0, 0; i < groups; i++ {
		run++
		if group(i) != 0 {
			run = 0
		}
		if run > gapLength {
			gap, gapLength = i+1-run, run
		}
	}
	for i := 0; i < groups; i++ {
		switch {
		case i == gap:
			dst = append(dst, "::"...)
			i += gapLength - 1
			continue
		case i > 0 && i != gap+gapLength:
			dst = append(dst, ':')
		}
		if i == 6 && gap == 0 && (gapLength == 6 || (gapLength == 5 && group(5) == 0xffff)) {
			return appendInet4(dst, data[12:])
		}
		dst = strconv.AppendUint(dst, group(i), 16)
	}
	return dst
}
