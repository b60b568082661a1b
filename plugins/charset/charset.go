// Package charset transcodes packet bodies from UTF-8, without loss whatever
// they hold. docs/protocols.md specifies its output.
package charset

import (
	"bytes"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"strings"

	"github.com/xflow-etl/xflow/plugins/kit/charsets"
	"github.com/xflow-etl/xflow/sdk"
)

const (
	magic   = "XFLOW-CHARSET"
	version = "1"
	// maxHeader bounds the search for the end of the first line.
	maxHeader = 80
)

// The forms that a body takes before it is transcoded.
const (
	formText   = "text"
	formXML    = "xml" // text, with a declaration that names the charset
	formBase64 = "base64"
)

type settings struct {
	Name string `xflow:"name" default:"gb18030" doc:"The charset, such as gb18030, gbk, big5, shift_jis, windows-1252 or utf-16."`
}

func (s settings) Validate() error {
	if _, err := charsets.Lookup(s.Name); err != nil {
		return fmt.Errorf("name: %w", err)
	}
	return nil
}

// Service returns the encode stage "charset".
func Service() sdk.Service {
	info := sdk.Info{Code: "charset", Summary: "Transcodes to GB18030 or another charset, escaping what it lacks."}
	return sdk.NewCodec(sdk.KindEncode, info, func(_ context.Context, _ *sdk.Env, s settings) (sdk.Codec, error) {
		c, err := charsets.Lookup(s.Name)
		return &codec{name: c.Name, repertoire: repertoire{charset: c.Encoding}}, sdk.Invalid(err)
	})
}

type codec struct {
	name string
	repertoire
}

func declaration(name string) []byte { return []byte("<?xml version='1.0' encoding='" + name + "'?>") }

func (c *codec) Encode(_ context.Context, dst io.Writer, f sdk.Frame) error {
	form := formText
	text, ok := c.escape(f.Data)
	if !ok {
		form, text = formBase64, base64.StdEncoding.AppendEncode(nil, f.Data)
	} else if rest, isXML := bytes.CutPrefix(text, declaration("UTF-8")); isXML {
		form, text = formXML, append(declaration(c.name), rest...)
	}
	body, err := c.charset.NewEncoder().Bytes(text)
	if err != nil {
		return fmt.Errorf("write %s: %w", c.name, err)
	}
	if _, err := fmt.Fprintln(dst, magic, version, c.name, form, checksum(f.Data)); err != nil {
		return err
	}
	_, err = dst.Write(body)
	return err
}

// checksum guards against a reader whose tables differ from the writer's, as
// those of GB18030's editions do.
func checksum(data []byte) string { return fmt.Sprintf("%08x", crc32.ChecksumIEEE(data)) }

func (*codec) Decode(_ context.Context, dst io.Writer, f sdk.Frame) error {
	data, err := decode(f.Data)
	if err != nil {
		return sdk.Bad(err)
	}
	_, err = dst.Write(data)
	return err
}

func decode(src []byte) ([]byte, error) {
	line, _, whole := bytes.Cut(src[:min(len(src), maxHeader)], []byte("\n"))
	words := strings.Split(string(line), " ")
	switch {
	case !whole || words[0] != magic || len(words) < 2:
		return nil, fmt.Errorf("data does not start with a line of %s", magic)
	case words[1] != version:
		return nil, fmt.Errorf("data has format version %q; this build reads version %s", words[1], version)
	case len(words) != 5:
		return nil, errors.New("the first line is damaged")
	}
	name, form, sum := words[2], words[3], words[4]
	charset, err := charsets.Lookup(name)
	if err != nil {
		return nil, err
	}
	data, err := charset.NewDecoder().Bytes(src[len(line)+1:])
	if err != nil {
		return nil, fmt.Errorf("read %s: %w", name, err)
	}
	switch form {
	case formText:
		data, err = unescape(data)
	case formXML:
		data, err = unescape(append(declaration("UTF-8"), bytes.TrimPrefix(data, declaration(name))...))
	case formBase64:
		data, err = base64.StdEncoding.AppendDecode(nil, data)
	default:
		err = fmt.Errorf("form %q is not known", form)
	}
	if err == nil && checksum(data) != sum {
		err = fmt.Errorf("the %s text does not match its checksum", name)
	}
	return data, err
}
