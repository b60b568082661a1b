package convert_test

import (
	"fmt"
	"log"

	"github.com/xflow-etl/xflow/plugins/kit/convert"
	"github.com/xflow-etl/xflow/sdk"
)

func ExampleConverter_To() {
	c, err := convert.New(convert.Options{Decimal: ","})
	if err != nil {
		log.Fatal(err)
	}
	for _, text := range []string{"1.234,50", "7,1x"} {
		// The earlier results are no longer needed.
		c.Reset()
		v, err := c.To(sdk.Raw(sdk.TypeText, []byte(text)), sdk.TypeDecimal)
		if err != nil {
			fmt.Println(err)
			continue
		}
		fmt.Printf("%s\n", v.Bytes())
	}
	// Output:
	// 1234.50
	// "7,1x" is not a decimal
}
