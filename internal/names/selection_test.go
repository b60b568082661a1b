package names

import (
	"strings"
	"testing"
)

func TestSelect(t *testing.T) {
	tables := []string{"Stock", "stock", "customer", "archive.customer", "order_items", "Sales_1", "a[1]", "报表"}
	for entry, want := range map[string]string{
		"Stock": "Stock", "STOCK": "ambiguous", "Order Items": "order_items", "a[1]": "a[1]", "customers": "",
		"public.customer": "customer", "app.Customer": "customer", "archive.customer": "archive.customer",
		"*customer": "customer archive.customer", "sales_*": "Sales_1", "public.c*": "customer",
	} {
		chosen, err := Select(entry, tables)
		got := strings.Join(chosen, " ")
		if err != nil {
			got = "ambiguous"
		}
		if got != want {
			t.Errorf("%s selects %q, want %q", entry, got, want)
		}
	}
	for _, a := range tables {
		for _, b := range tables {
			if Covers(Only(a), b) != (a == b) {
				t.Errorf("%q is wrong about %q", Only(a), b)
			}
		}
	}
}

func TestCovers(t *testing.T) {
	for _, c := range []struct {
		entry, table string
		want         bool
	}{
		{"Customer", "customer", true}, {"PUBLIC.customer", "Customer", true}, {"public.*", "customer", true}, {"sales_*", "sales_1", true},
		{"archive.customer", "customer", false}, {"public.*", "archive.customer", false}, {"sales_*", "salesman", false},
	} {
		if Covers(c.entry, c.table) != c.want {
			t.Errorf("%q covers %q: want %t", c.entry, c.table, c.want)
		}
	}
}

func TestMatch(t *testing.T) {
	for pair, want := range map[[2]string]bool{
		{"inv*", "InvoiceLine"}: true, {"*", "a/b"}: true, {"É?", "ét"}: true, {"_*_gho", "_t_gho"}: true,
		{"order_*", "OrderLine"}: true, {"OrderL*", "order_line"}: true, {"orderl*", "Order Line"}: true, {"a?", "a_b"}: false, {"inv*", "_inv"}: false,
		{"_*_gho", "sorgho"}: false, {"sales_*", "salesman"}: false, {"[", "["}: false,
	} {
		if Match(pair[0], pair[1]) != want {
			t.Errorf("%q matches %q: %t", pair[0], pair[1], !want)
		}
	}
}
