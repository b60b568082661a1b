test "a_row_that_moves_leaves_the_harbour" {
  pipeline = "mirror"
  input    = "../testdata/mirror/in"
  golden   = "../testdata/mirror/golden"
}
