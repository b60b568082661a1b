test "drops_zero_ph" {
  pipeline = "readings"
  input    = "../testdata/readings/in"
  golden   = "../testdata/readings/golden"
}

test "sets_aside_a_mistyped_ph" {
  pipeline = "readings"
  input    = "../testdata/readings-mistyped/in"
  golden   = "../testdata/readings-mistyped/golden"
}
