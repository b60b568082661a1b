package sdk_test

import (
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"time"

	"github.com/xflow-etl/xflow/sdk"
)

type hexCodec struct {
	Upper bool `xflow:"upper" doc:"Write A to F as capitals."`
}

func (c hexCodec) Encode(_ context.Context, dst io.Writer, f sdk.Frame) error {
	verb := "%x"
	if c.Upper {
		verb = "%X"
	}
	_, err := fmt.Fprintf(dst, verb, f.Data)
	return err
}

func (hexCodec) Decode(_ context.Context, dst io.Writer, f sdk.Frame) error {
	data, err := hex.AppendDecode(nil, f.Data)
	if err != nil {
		return sdk.Bad(err)
	}
	_, err = dst.Write(data)
	return err
}

// A plugin's main gives the service to Serve. Here it is opened in place.
func ExampleNewCodec() {
	service := sdk.NewCodec(sdk.KindEncode, sdk.Info{Code: "hex", Summary: "Hexadecimal text."},
		func(_ context.Context, _ *sdk.Env, c hexCodec) (sdk.Codec, error) { return c, nil })

	ctx := context.Background()
	instance, err := service.Open(ctx, &sdk.Env{}, []byte(`{"upper": true}`))
	if err == nil {
		err = instance.(sdk.Codec).Encode(ctx, os.Stdout, sdk.Frame{Data: []byte("flow")})
	}
	if err != nil {
		log.Fatal(err)
	}
	// Output: 666C6F77
}

func ExampleRows() {
	rows := &sdk.Rows{Table: sdk.Table{
		Name:    "readings",
		Columns: []sdk.Column{{Name: "id", Type: sdk.TypeInt}, {Name: "ph", Type: sdk.TypeDecimal}},
		Key:     []string{"id"},
	}}
	rows.Append(sdk.Row{Values: []sdk.Value{sdk.Int(1), sdk.Raw(sdk.TypeDecimal, []byte("7.10"))}})
	rows.Append(sdk.Row{Op: sdk.OpDelete, Values: []sdk.Value{sdk.Int(2), sdk.Null()}})

	ph := rows.Table.Index("ph")
	for _, row := range rows.All() {
		fmt.Printf("%s %s: %s %q\n", row.Op, row.Values[0], row.Values[ph].Type(), row.Values[ph])
	}
	// Output:
	// insert 1: decimal "7.10"
	// delete 2: null ""
}

// A transform fills a run like its input, which keeps its place in its file.
func ExampleRows_Like() {
	in := &sdk.Rows{Table: sdk.Table{Columns: []sdk.Column{{Name: "n", Type: sdk.TypeInt}}}, File: &sdk.File{Name: "a.csv"}, Last: true}
	for n := range int64(5) {
		in.Append(sdk.Row{Values: []sdk.Value{sdk.Int(n)}})
	}

	even := in.Like()
	for _, row := range in.All() {
		if n, ok := row.Values[0].Int(); ok && n%2 == 0 {
			even.Append(row)
		}
	}
	fmt.Println(even.Len(), even.File.Name, even.Last)
	// Output: 3 a.csv true
}

func ExampleValue_Check() {
	fmt.Println(sdk.Time(sdk.TypeDate, time.Date(2026, 1, 5, 8, 30, 0, 0, time.UTC)))
	fmt.Println(sdk.Raw(sdk.TypeDecimal, []byte("7,1")).Check())
	// Output:
	// 2026-01-05
	// "7,1" is not in the form of type decimal
}

func ExampleBad() {
	err := fmt.Errorf("line 3: %w", sdk.Bad(errors.New("no closing quote")))
	fmt.Println(err, errors.Is(err, sdk.ErrBad))
	// Output: line 3: no closing quote true
}

func ExampleSecret() {
	token := sdk.Secret("hunter2")
	fmt.Println(token, len(string(token)))
	// Output: [secret] 7
}
