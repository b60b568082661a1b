package mysql

import (
	"testing"

	"github.com/xflow-etl/xflow/sdk"
)

func TestJSONIsRefusedOnlyForANumberThatWouldBeRounded(t *testing.T) {
	for number, exact := range map[string]bool{
		"-9223372036854775808": true, "9223372036854775809": true, "18446744073709551615": true, "1.5": true, "1e100": true,
		"-9223372036854775809": false, "18446744073709551617": false, "0.12345678901234567890123": false, "1e400": false,
	} {
		if err := binaryNumbers(sdk.Raw(sdk.TypeJSON, []byte(`{"n": [`+number+`]}`))); (err == nil) != exact {
			t.Errorf("%s gives %v", number, err)
		}
	}
}
