// Package zstd compresses with Zstandard, as one standard frame.
package zstd

import (
	"context"
	"fmt"
	"io"

	"github.com/klauspost/compress/zstd"

	"github.com/xflow-etl/xflow/sdk"
)

type settings struct {
	Level int `xflow:"level" default:"3" doc:"1 (fastest) to 22 (smallest)."`
}

func (s settings) Validate() error {
	if s.Level < 1 || s.Level > 22 {
		return fmt.Errorf("level: %d is not between 1 and 22", s.Level)
	}
	return nil
}

// Service returns the compress stage "zstd".
func Service() sdk.Service {
	return sdk.NewCodec(sdk.KindCompress, sdk.Info{Code: "zstd", Summary: "Zstandard: small, and still quick."}, open)
}

func open(_ context.Context, _ *sdk.Env, s settings) (sdk.Codec, error) {
	encoder, err := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.EncoderLevelFromZstd(s.Level)),
		zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(1<<20), zstd.WithZeroFrames(true))
	if err != nil {
		return nil, err
	}
	decoder, err := zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxMemory(sdk.MaxOutput))
	return &codec{encoder: encoder, decoder: decoder}, err
}

type codec struct {
	encoder *zstd.Encoder
	decoder *zstd.Decoder
}

func (c *codec) Encode(_ context.Context, dst io.Writer, f sdk.Frame) error {
	_, err := dst.Write(c.encoder.EncodeAll(f.Data, sdk.Buffer(dst, 0)))
	return err
}

func (c *codec) Decode(_ context.Context, dst io.Writer, f sdk.Frame) error {
	out, err := c.decoder.DecodeAll(f.Data, sdk.Buffer(dst, 0))
	if err != nil {
		return sdk.Bad(err)
	}
	_, err = dst.Write(out)
	return err
}

func (c *codec) Close() error {
	c.decoder.Close()
	return nil
}
