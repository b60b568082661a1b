test "reaches_both_sites" {
  pipeline = "notices"
  input    = "../testdata/notices/in"
  golden   = "../testdata/notices/golden"
}
