package names_test

import (
	"fmt"

	"github.com/xflow-etl/xflow/plugins/kit/names"
)

func itself(name string) string { return name }

func ExampleFind() {
	columns := []string{"Order ID", "a b", "a_b"}
	for _, name := range []string{"order_id", "a_b", "total", "AB"} {
		fmt.Println(names.Find(name, columns, itself))
	}
	// Output:
	// 0 <nil>
	// 2 <nil>
	// -1 <nil>
	// -1 "AB" could be "a b" or "a_b"
}

func ExampleFindIn() {
	columns := []string{"a b", "a_b"}
	fmt.Println(names.FindIn(names.Heading, "AB", columns, itself))
	fmt.Println(names.FindIn(names.Database, "AB", columns, itself))
	// Output:
	// 0 <nil>
	// 1 <nil>
}

func ExampleCovers() {
	fmt.Println(names.Covers("sales_*", "sales_2026"), names.Covers("SalesTax", "sales_tax"), names.Covers("sales", "sales_tax"))
	// Output: true true false
}
