package wal

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/jackc/pglogrepl"

	"github.com/xflow-etl/xflow/plugins/postgres/internal/pgsql"
	"github.com/xflow-etl/xflow/plugins/postgres/internal/walsender"
)

// A history has the timelines that the server's own descends from, each with the offset at which it was left.
type history map[string]pglogrepl.LSN

// readHistory is given the server's timeline, which is not its first. The history is empty if the server has lost it.
func readHistory(ctx context.Context, server walsender.Server, timeline string) (history, error) {
	number, err := strconv.ParseInt(timeline, 16, 32)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, walsender.CommandTimeout)
	defer cancel()
	session, err := server.Dial(ctx, nil)
	if err != nil {
		return nil, adviseDial(err)
	}
	defer session.Close(ctx)
	file, err := pglogrepl.TimelineHistory(ctx, session.PgConn, int32(number))
	const undefinedFile = "58P01"
	if err != nil && pgsql.Code(err) != undefinedFile {
		return nil, fmt.Errorf("read the history of timeline %d: %w", number, err)
	}
	return parseHistory(string(file.Content)), nil
}

// parseHistory takes lines such as "1	0/3000158	no recovery target specified".
func parseHistory(text string) history {
	h := history{}
	for line := range strings.Lines(text) {
		var timeline uint32
		var end string
		if _, err := fmt.Sscan(line, &timeline, &end); err == nil {
			h[fmt.Sprintf("%08X", timeline)] = parseLSN(end)
		}
	}
	return h
}
