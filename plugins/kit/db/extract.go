package db

import (
	"context"

	"github.com/xflow-etl/xflow/plugins/kit/db/capture"
	"github.com/xflow-etl/xflow/plugins/kit/db/cursor"
	"github.com/xflow-etl/xflow/plugins/kit/db/logfeed"
	"github.com/xflow-etl/xflow/plugins/kit/db/snapshot"
	"github.com/xflow-etl/xflow/plugins/kit/db/trigger"
	"github.com/xflow-etl/xflow/sdk"
)

// ExtractSettings are those that every database's extract block has. By themselves they copy.
//
// A database that captures changes adds a setting mode, with the choices that it has and
// "copy" among them, and overrides Validate and Open.
type ExtractSettings struct{ snapshot.Settings }

// CursorSettings are those of mode "cursor". A database that has it embeds them too, and calls
// [cursor.Settings.CheckMode] and [ExtractSettings.Poll].
type CursorSettings = cursor.Settings

// Captures reports whether the database records a block's changes. It cannot for a query, which is then copied.
func (s ExtractSettings) Captures(mode string) bool {
	return mode != "copy" && mode != cursor.Mode && s.Query == ""
}

// Validate implements [sdk.Validator]. An override calls [snapshot.Settings.Check].
func (s ExtractSettings) Validate() error { return s.Check(false) }

// Open returns a source that only copies. An override calls it or [ExtractSettings.Follow], as the mode says.
func (s ExtractSettings) Open(env *sdk.Env, d Dialect) (sdk.Source, error) {
	return logfeed.Leave(env, d, snapshot.New(env, s.Settings, d)), nil
}

// Follow returns a source that makes a first copy, and then sends a feed's changes.
// If the block captured by triggers or from the log before, the feed takes over from those.
func (s ExtractSettings) Follow(env *sdk.Env, d Dialect, feed capture.Feed) (sdk.Source, error) {
	source, err := capture.New(env, s.Settings, d, feed, predecessors(env, d, feed)...)
	if err != nil {
		return nil, err
	}
	return source, nil
}

// Poll returns a source that makes a first copy, and then polls a cursor. It takes over as a feed does.
func (s ExtractSettings) Poll(env *sdk.Env, d Dialect, c CursorSettings) (sdk.Source, error) {
	source, err := cursor.New(env, c, s.Settings, d, predecessors(env, d, nil)...)
	if err != nil {
		return nil, err
	}
	return source, nil
}

// predecessors returns the feeds of the other modes, which a block may have had before.
func predecessors(env *sdk.Env, d Dialect, feed capture.Feed) (earlier []capture.Predecessor) {
	if _, same := feed.(*trigger.Feed); !same {
		earlier = append(earlier, trigger.New(env, trigger.Options{}, d))
	}
	if _, same := feed.(*logfeed.Feed); !same && d.Address != "" {
		earlier = append(earlier, logfeed.Former(env, d))
	}
	return earlier
}

// An Extractor is a [Server] that embeds [ExtractSettings].
type Extractor interface {
	Server
	Open(env *sdk.Env, d Dialect) (sdk.Source, error)
}

// Extract returns a kind's source, whose settings are an S.
func Extract[S Extractor](k Kind) sdk.Service {
	summary := "Copies tables in " + k.Name + "."
	if k.Triggers {
		summary = "Follows the changes to tables in " + k.Name + ", or copies them."
	}
	return sdk.NewSource(k.info(summary), func(_ context.Context, env *sdk.Env, s S) (sdk.Source, error) {
		d, err := s.Dialect()
		if err != nil {
			return nil, err
		}
		return s.Open(env, d)
	})
}
