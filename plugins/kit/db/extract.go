package db

import (
	"context"

	"github.com/xflow-etl/xflow/plugins/kit/db/capture"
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

// Captures reports whether a block follows changes in a mode that works on tables. A query is always copied.
func (s ExtractSettings) Captures(mode string) bool { return mode != "copy" && s.Query == "" }

// Validate implements [sdk.Validator]. An override calls [snapshot.Settings.Check].
func (s ExtractSettings) Validate() error { return s.Check(false) }

// Open returns a source that only copies. An override calls it or [ExtractSettings.Follow], as the mode says.
func (s ExtractSettings) Open(env *sdk.Env, d Dialect) (sdk.Source, error) {
	return logfeed.Leave(env, d, snapshot.New(env, s.Settings, d)), nil
}

// Follow returns a source that makes a first copy, and then sends a feed's changes.
// If the block captured by triggers or from the log before, the feed takes over from those.
func (s ExtractSettings) Follow(env *sdk.Env, d Dialect, feed capture.Feed) (sdk.Source, error) {
	var earlier []capture.Predecessor
	if _, same := feed.(*trigger.Feed); !same {
		earlier = append(earlier, trigger.New(env, trigger.Options{}, d))
	}
	if _, same := feed.(*logfeed.Feed); !same && d.Address != "" {
		earlier = append(earlier, logfeed.New(env, logfeed.Options{}, d))
	}
	source, err := capture.New(env, s.Settings, d, feed, earlier...)
	if err != nil {
		return nil, err
	}
	return source, nil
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
