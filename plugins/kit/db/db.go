// Package db makes the extract and load blocks of a database from its settings and one [Dialect].
//
// A plugin embeds [LoadSettings] or [ExtractSettings] beside settings of its own, gives that
// struct a Dialect method, and calls [Load] or [Extract]:
//
//	type server struct {
//		URL sdk.Secret `xflow:"url,required" role:"destination" doc:"The database."`
//	}
//
//	func (s server) Dialect() (db.Dialect, error) { … }
//
//	type loadSettings struct {
//		server
//		db.LoadSettings
//	}
//
//	var load = db.Load[loadSettings](db.Kind{Code: "acme", Name: "AcmeDB"})
//
// The dialect's sessions implement [tables.Conn]. That is enough to load, to copy and to verify.
// To capture changes, the extract's settings name a [capture.Feed]: see [ExtractSettings.Open].
package db

import (
	"context"

	"github.com/xflow-etl/xflow/plugins/kit/db/apply"
	"github.com/xflow-etl/xflow/plugins/kit/db/conflict"
	"github.com/xflow-etl/xflow/plugins/kit/db/logfeed"
	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/plugins/kit/db/trigger"
	"github.com/xflow-etl/xflow/sdk"
)

// Dialect is the way to one database.
type Dialect = tables.Dialect

// A Kind is a kind of database.
type Kind struct {
	// Code is the label of its blocks, and Name is what their summaries call it.
	Code, Name string
	// Triggers is set if its extract can capture by triggers. Its load then works with
	// them, so that no change loops and each has a version.
	Triggers bool
}

func (k Kind) info(summary string) sdk.Info {
	return sdk.Info{Code: k.Code, Version: tables.OwnVersion, Summary: summary, Carries: sdk.ContentRecords}
}

// A Server is the settings that say where a database is.
type Server interface {
	// Dialect does not connect. It marks a mistake in the settings with [sdk.Invalid].
	Dialect() (Dialect, error)
}

// LoadSettings are those that every database's load block has.
type LoadSettings struct{ apply.Settings }

func (s LoadSettings) load() apply.Settings { return s.Settings }

// loadSettings is implemented only by embedding [LoadSettings].
type loadSettings interface{ load() apply.Settings }

var _ loadSettings = LoadSettings{}

// A Loader is a [Server] that embeds [LoadSettings].
type Loader interface {
	Server
	loadSettings
}

// Load returns a kind's sink, whose settings are an S.
func Load[S Loader](k Kind) sdk.Service {
	var tracker conflict.OpenTracker = conflict.Untracked
	if k.Triggers {
		tracker = trigger.OpenTracker
	}
	info := k.info("Writes records to " + k.Name + ", each exactly once.")
	return sdk.NewSink(info, func(_ context.Context, env *sdk.Env, s S) (sdk.Sink, error) {
		d, err := s.Dialect()
		if err != nil {
			return nil, err
		}
		return apply.New(env, s.load(), d, logfeed.Track(env, d, tracker))
	})
}
