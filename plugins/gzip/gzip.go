// Package gzip compresses as one standard gzip member.
package gzip

import (
	"bytes"
	"context"
	"fmt"
	"io"

	"github.com/klauspost/compress/gzip"

	"github.com/xflow-etl/xflow/sdk"
)

type settings struct {
	Level int `xflow:"level" default:"6" doc:"1 (fastest) to 9 (smallest)."`
}

func (s settings) Validate() error {
	if s.Level < 1 || s.Level > 9 {
		return fmt.Errorf("level: %d is not between 1 and 9", s.Level)
	}
	return nil
}

// Service returns the compress stage "gzip".
func Service() sdk.Service {
	info := sdk.Info{Code: "gzip", Summary: "Gzip (RFC 1952), which any tool can read."}
	return sdk.NewCodec(sdk.KindCompress, info, func(_ context.Context, _ *sdk.Env, s settings) (sdk.Codec, error) {
		writer, err := gzip.NewWriterLevel(nil, s.Level)
		return &codec{writer: writer}, err
	})
}

type codec struct {
	writer *gzip.Writer
	reader gzip.Reader
}

func (c *codec) Encode(_ context.Context, dst io.Writer, f sdk.Frame) error {
	c.writer.Reset(dst)
	if _, err := c.writer.Write(f.Data); err != nil {
		return err
	}
	return c.writer.Close()
}

func (c *codec) Decode(_ context.Context, dst io.Writer, f sdk.Frame) error {
	if err := c.reader.Reset(bytes.NewReader(f.Data)); err != nil {
		return sdk.Bad(err)
	}
	_, err := io.Copy(dst, &c.reader)
	return sdk.Bad(err)
}
