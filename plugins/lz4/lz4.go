// Package lz4 compresses with the LZ4 block format.
//
// Its output is the version byte 1, the original length as four big-endian
// bytes, and one block. A frame would add a copy and a checksum, and the
// packet's digest already covers these bytes.
package lz4

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"github.com/pierrec/lz4/v4"

	"github.com/xflow-etl/xflow/sdk"
)

const (
	version = 1
	prefix  = 5
	// maxRatio is the most that one byte of a block can expand to.
	maxRatio = 255
)

type settings struct {
	Level int `xflow:"level" default:"0" doc:"0 is fastest; 1 to 9 are smaller and much slower."`
}

func (s settings) Validate() error {
	if s.Level < 0 || s.Level > 9 {
		return fmt.Errorf("level: %d is not between 0 and 9", s.Level)
	}
	return nil
}

// Service returns the compress stage "lz4".
func Service() sdk.Service {
	info := sdk.Info{Code: "lz4", Summary: "The fastest compression."}
	return sdk.NewCodec(sdk.KindCompress, info, func(_ context.Context, _ *sdk.Env, s settings) (sdk.Codec, error) {
		if s.Level == 0 {
			return codec{compress: new(lz4.Compressor).CompressBlock}, nil
		}
		levels := [...]lz4.CompressionLevel{
			lz4.Level1, lz4.Level2, lz4.Level3, lz4.Level4, lz4.Level5, lz4.Level6, lz4.Level7, lz4.Level8, lz4.Level9,
		}
		return codec{compress: (&lz4.CompressorHC{Level: levels[s.Level-1]}).CompressBlock}, nil
	})
}

type codec struct {
	compress func(src, dst []byte) (int, error)
}

func (c codec) Encode(_ context.Context, dst io.Writer, f sdk.Frame) error {
	bound := prefix + lz4.CompressBlockBound(len(f.Data))
	out := binary.BigEndian.AppendUint32(append(sdk.Buffer(dst, bound), version), uint32(len(f.Data)))
	n, err := c.compress(f.Data, out[prefix:bound])
	if err != nil {
		return err
	}
	_, err = dst.Write(out[:prefix+n])
	return err
}

func (codec) Decode(_ context.Context, dst io.Writer, f sdk.Frame) error {
	if len(f.Data) < prefix {
		return sdk.Bad(errors.New("data is cut short"))
	}
	if f.Data[0] != version {
		return sdk.Bad(fmt.Errorf("data has format version %d; this build reads version %d", f.Data[0], version))
	}
	size, block := int64(binary.BigEndian.Uint32(f.Data[1:])), f.Data[prefix:]
	if size > sdk.MaxOutput || size > maxRatio*int64(len(block)) {
		return sdk.Bad(fmt.Errorf("a block of %d bytes claims to hold %d, which passes the limit", len(block), size))
	}
	out := sdk.Buffer(dst, int(size))[:size]
	if n, err := lz4.UncompressBlock(block, out); err != nil || n != len(out) {
		return sdk.Bad(errors.New("block is damaged"))
	}
	_, err := dst.Write(out)
	return err
}
