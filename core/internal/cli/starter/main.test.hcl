# After a change to the pipeline, `xflow test` shows how its results differ, and
# `xflow test --update` accepts them.

test "totals" {
  pipeline = "orders"
  input    = "testdata/orders/in"
  golden   = "testdata/orders/golden"
}
