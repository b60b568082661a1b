package sdk

import (
	"context"
	"fmt"
	"reflect"

	"github.com/xflow-etl/xflow/sdk/wire"
)

// Info names and describes a service.
type Info struct {
	// Code is the label that selects the service in a pipeline.
	Code string
	// Summary is one line for `xflow plugin list`.
	Summary string
	// Version is for people, and `xflow plugin show` prints it. A service that
	// stores a format of its own should name that format's version here.
	Version string
	// Carries says what a source gives or a sink takes, so that a pipeline that
	// lacks a parse or format block is refused before it runs.
	Carries Content
	// Extension ends the names of a formatter's files. The default is its Code.
	Extension string
	// KeepsAttributes promises that a protocol writes all [Attributes] and each
	// [Version.NodeAndTrail], or that a transform passes on the attributes that still hold.
	// Without it xflow takes them round the service, which costs a copy of the batch.
	KeepsAttributes bool
}

// Content is what batches hold. The zero Content is either.
type Content string

// The kinds of content.
const (
	ContentFiles   Content = "files"
	ContentRecords Content = "records"
)

// A Service is one kind of stage under one code.
//
// Its settings are the tagged fields of a struct:
//
//	type settings struct {
//		Path  sdk.Path `xflow:"path,required" doc:"The folder to read."`
//		After string   `xflow:"after" default:"keep" choices:"keep,delete"`
//	}
//
// A field is a string, bool, int, int64, float64, [time.Duration], [Size],
// [Path], [Secret], [Type] or [Expr], or a slice or string-keyed map of one of
// those. A map of tagged structs is a block that may repeat, with one label.
// A further tag gives a setting its [Role].
type Service struct {
	kind   Kind
	info   Info
	fields []field
	// declaration is nil for a service that knows of no roles.
	declaration *wire.Declaration
	// err is a mistake in the settings struct, reported by Serve.
	err      error
	validate func(*wire.OpenRequest) error
	// open returns the interface that belongs to kind.
	open func(context.Context, *Env, *wire.OpenRequest) (any, error)
}

// Kind returns the type of block that s serves.
func (s Service) Kind() Kind { return s.kind }

// Info returns what s was made with.
func (s Service) Info() Info { return s.info }

// Open opens an instance in this process, with settings as a JSON object. It
// returns the interface that belongs to the service's kind. Tests use it through
// package sdktest.
func (s Service) Open(ctx context.Context, env *Env, settings []byte) (any, error) {
	if s.err != nil {
		return nil, s.err
	}
	return s.open(ctx, env, &wire.OpenRequest{Settings: settings})
}

// NewParser makes a parse service whose settings struct is C.
func NewParser[C any](i Info, open func(context.Context, *Env, C) (Parser, error)) Service {
	return newService(KindParse, i, open)
}

// NewTransform makes a transform service whose settings struct is C.
func NewTransform[C any](i Info, open func(context.Context, *Env, C) (Transform, error)) Service {
	return newService(KindTransform, i, open)
}

// NewFormatter makes a format service whose settings struct is C.
func NewFormatter[C any](i Info, open func(context.Context, *Env, C) (Formatter, error)) Service {
	return newService(KindFormat, i, open)
}

// NewSource makes an extract service whose settings struct is C.
func NewSource[C any](i Info, open func(context.Context, *Env, C) (Source, error)) Service {
	return newService(KindExtract, i, open)
}

// NewProtocol makes a protocol service whose settings struct is C.
func NewProtocol[C any](i Info, open func(context.Context, *Env, C) (Protocol, error)) Service {
	return newService(KindProtocol, i, open)
}

// NewCodec makes a service of [KindEncode], [KindCompress] or [KindEncrypt]
// whose settings struct is C. An instance that will only decode is opened with
// the defaults.
func NewCodec[C any](k Kind, i Info, open func(context.Context, *Env, C) (Codec, error)) Service {
	s := newService(k, i, open)
	if k != KindEncode && k != KindCompress && k != KindEncrypt {
		s.err = fmt.Errorf("a codec cannot be of kind %q", k)
	}
	return s
}

// NewSink makes a load service whose settings struct is C.
func NewSink[C any](i Info, open func(context.Context, *Env, C) (Sink, error)) Service {
	return newService(KindLoad, i, open)
}

func newService[C, T any](k Kind, i Info, open func(context.Context, *Env, C) (T, error)) Service {
	fields, err := fieldsOf(reflect.TypeFor[C]())
	var declaration *wire.Declaration
	if err == nil {
		declaration, err = declare(new(C), fields)
	}
	settings := func(req *wire.OpenRequest) (C, error) {
		var c C
		err := decodeSettings(fields, req.Settings, reflect.ValueOf(&c).Elem())
		if v, ok := any(&c).(Validator); ok && err == nil && !req.DecodeOnly {
			err = v.Validate()
		}
		return c, Invalid(err)
	}
	return Service{
		kind: k, info: i, fields: fields, declaration: declaration, err: err,
		validate: func(req *wire.OpenRequest) error {
			_, err := settings(req)
			return err
		},
		open: func(ctx context.Context, env *Env, req *wire.OpenRequest) (any, error) {
			c, err := settings(req)
			if err != nil {
				return nil, err
			}
			return open(ctx, env, c)
		},
	}
}

func (s Service) describe() *wire.Service {
	d := &wire.Service{
		Kind: string(s.kind), Code: s.info.Code, Summary: s.info.Summary, Version: s.info.Version,
		Carries: string(s.info.Carries), Extension: s.info.Extension,
		Declaration: s.declaration, KeepsAttributes: s.info.KeepsAttributes,
	}
	for _, f := range s.fields {
		d.Settings = append(d.Settings, f.setting)
	}
	return d
}
