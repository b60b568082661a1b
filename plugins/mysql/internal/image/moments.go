package image

import (
	"context"
	"time"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/xflow-etl/xflow/plugins/kit/db/fit"
	"github.com/xflow-etl/xflow/plugins/mysql/internal/dump"
	"github.com/xflow-etl/xflow/sdk"
)

const maxScale = 6

var (
	// The bytes of MariaDB's old formats, by scale.
	oldTimeSizes     = [maxScale + 1]int{3, 4, 4, 5, 5, 5, 6}
	oldDatetimeSizes = [maxScale + 1]int{8, 6, 6, 7, 7, 7, 8}
	// microseconds has the worth of a fraction's last digit, by scale.
	microseconds = [maxScale + 1]uint64{1e6, 1e5, 1e4, 1e3, 100, 10, 1}
)

// A moment is a date, a time or both. It need not be on the calendar.
type moment struct {
	negative                    bool
	year, month, day            uint64
	hour, minute, second, micro uint64
}

func (m moment) appendDate(dst []byte) []byte {
	dst = append(appendPadded(dst, m.year, 4), '-')
	dst = append(appendPadded(dst, m.month, 2), '-')
	return appendPadded(dst, m.day, 2)
}

func (m moment) appendTime(dst []byte) []byte {
	if m.negative {
		dst = append(dst, '-')
	}
	dst = append(appendPadded(dst, m.hour, 2), ':')
	dst = append(appendPadded(dst, m.minute, 2), ':')
	dst = append(appendPadded(dst, m.second, 2), '.')
	return appendPadded(dst, m.micro, maxScale)
}

func (m moment) appendBoth(dst []byte) []byte { return m.appendTime(append(m.appendDate(dst), ' ')) }

// momentReader returns nil for a column of any other type.
func momentReader(col *column, t sdk.Type) reader {
	decode := map[byte]func([]byte, int) moment{
		mysql.MYSQL_TYPE_DATE: readDate, mysql.MYSQL_TYPE_TIME2: readTime, mysql.MYSQL_TYPE_DATETIME2: readDatetime, mysql.MYSQL_TYPE_TIMESTAMP2: readTimestamp,
		mysql.MYSQL_TYPE_TIME: readOldTime, mysql.MYSQL_TYPE_DATETIME: readOldDatetime, mysql.MYSQL_TYPE_TIMESTAMP: readOldTimestamp,
	}[col.kind]
	if decode == nil || col.scale > maxScale {
		return nil
	}
	return func(_ context.Context, buffer, data []byte) (sdk.Value, []byte, error) {
		var room [32]byte
		var text []byte
		switch m := decode(data, col.scale); t {
		case sdk.TypeDate:
			text = m.appendDate(room[:0])
		case sdk.TypeTime:
			text = m.appendTime(room[:0])
		default:
			text = m.appendBoth(room[:0])
		}
		v, buffer := fit.Moment(buffer, t, text)
		return v, buffer, nil
	}
}

func readDate(data []byte, _ int) moment {
	n := dump.LittleEndian(data)
	return moment{year: n >> 9, month: n >> 5 & 15, day: n & 31}
}

// unpack reads the server's own form of a moment, which has 24 bits of microseconds at its end.
func unpack(packed int64, dated bool) moment {
	m := moment{negative: packed < 0}
	n := uint64(max(packed, -packed))
	m.micro = n & (1<<24 - 1)
	m.second = n >> 24 & 63
	m.minute = n >> 30 & 63
	m.hour = n >> 36
	if dated {
		m.hour &= 31
		m.day = n >> 41 & 31
		m.month = (n >> 46) % 13
		m.year = (n >> 46) / 13
	}
	return m
}

// readSorted reads a moment that is stored so that its bytes sort: big-endian, above half its range, and with two decimal digits for each byte of fraction.
func readSorted(data []byte, scale int, dated bool) moment {
	fractionBytes := (scale + 1) / 2
	n := int64(dump.BigEndian(data) - 1<<(8*len(data)-1))
	size := uint64(max(n, -n))
	fraction := size & (1<<(8*fractionBytes) - 1)
	m := unpack(int64(size>>(8*fractionBytes)<<24|fraction*microseconds[2*fractionBytes]), dated)
	m.negative = n < 0
	return m
}

func readTime(data []byte, scale int) moment { return readSorted(data, scale, false) }

func readDatetime(data []byte, scale int) moment { return readSorted(data, scale, true) }

func readTimestamp(data []byte, scale int) moment {
	return instant(dump.BigEndian(data[:4]), dump.BigEndian(data[4:])*microseconds[scale+scale%2])
}

// instant gives a time in UTC, or the zero date.
func instant(seconds, micro uint64) moment {
	if seconds == 0 && micro == 0 {
		return moment{}
	}
	year, month, day := time.Unix(int64(seconds), 0).UTC().Date()
	return moment{
		year: uint64(year), month: uint64(month), day: uint64(day),
		hour: seconds / 3600 % 24, minute: seconds / 60 % 60, second: seconds % 60, micro: micro,
	}
}

// The old formats with no fraction are MySQL 5.5's, and the others are MariaDB 5.3's.

func readOldTimestamp(data []byte, scale int) moment {
	if scale == 0 {
		return instant(dump.LittleEndian(data), 0)
	}
	return instant(dump.BigEndian(data[:4]), dump.BigEndian(data[4:])*microseconds[scale])
}

func readOldTime(data []byte, scale int) moment {
	if scale == 0 {
		n := signed(data)
		digits := uint64(max(n, -n))
		return moment{negative: n < 0, hour: digits / 1e4, minute: digits / 100 % 100, second: digits % 100}
	}
	const zero = 839 * 3600 * 1e6
	n := int64(dump.BigEndian(data)*microseconds[scale]) - zero
	micro := uint64(max(n, -n))
	seconds := micro / 1e6
	return moment{negative: n < 0, hour: seconds / 3600, minute: seconds / 60 % 60, second: seconds % 60, micro: micro % 1e6}
}

func readOldDatetime(data []byte, scale int) moment {
	if scale == 0 {
		n := dump.LittleEndian(data)
		return moment{year: n / 1e10, month: n / 1e8 % 100, day: n / 1e6 % 100, hour: n / 1e4 % 100, minute: n / 100 % 100, second: n % 100}
	}
	micro := dump.BigEndian(data) * microseconds[scale]
	seconds := micro / 1e6
	days := seconds / (24 * 3600)
	return moment{
		year: days / 32 / 13, month: days / 32 % 13, day: days % 32,
		hour: seconds / 3600 % 24, minute: seconds / 60 % 60, second: seconds % 60, micro: micro % 1e6,
	}
}
