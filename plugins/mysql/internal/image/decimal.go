package image

import (
	"bytes"
	"strconv"

	"github.com/xflow-etl/xflow/plugins/mysql/internal/dump"
)

// A decimal is stored in groups of nine digits, counted from its point. groupSizes has the bytes for so many digits.
const groupDigits = 9

var groupSizes = [groupDigits + 1]int{0, 1, 1, 2, 2, 3, 3, 4, 4, 4}

// decimalSize returns -1 for a type that cannot exist.
func decimalSize(precision, scale int) int {
	if precision == 0 || scale > precision {
		return -1
	}
	size := func(digits int) int { return digits/groupDigits*4 + groupSizes[digits%groupDigits] }
	return size(precision-scale) + size(scale)
}

// appendDecimal is given data of the right size. Its first bit is set for a positive number, and a negative one has all bits inverted.
func appendDecimal(dst, data []byte, precision, scale int) []byte {
	var room [48]byte
	plain := append(room[:0], data...)
	plain[0] ^= 0x80
	if plain[0]&0x80 != 0 {
		dst = append(dst, '-')
		for i := range plain {
			plain[i] = ^plain[i]
		}
	}
	group := func(dst []byte, digits int) []byte {
		n := dump.BigEndian(plain[:groupSizes[digits]])
		plain = plain[groupSizes[digits]:]
		return appendPadded(dst, n, digits)
	}
	start := len(dst)
	dst = append(dst, '0')
	for left := precision - scale; left > 0; {
		digits := (left-1)%groupDigits + 1
		dst = group(dst, digits)
		left -= digits
	}
	whole := dst[start:]
	zeros := min(len(whole)-len(bytes.TrimLeft(whole, "0")), len(whole)-1)
	dst = append(dst[:start], whole[zeros:]...)
	if scale > 0 {
		dst = append(dst, '.')
	}
	for left := scale; left > 0; left -= groupDigits {
		dst = group(dst, min(left, groupDigits))
	}
	return dst
}

// appendPadded writes a number with at least so many digits.
func appendPadded(dst []byte, n uint64, digits int) []byte {
	for rest := n / 10; digits > 1; digits-- {
		if rest == 0 {
			dst = append(dst, '0')
		}
		rest /= 10
	}
	return strconv.AppendUint(dst, n, 10)
}
