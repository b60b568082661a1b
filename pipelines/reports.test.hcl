test "gathers_all_but_drafts" {
  pipeline = "reports"
  input    = "../testdata/reports/in/${node.name}"
  golden   = "../testdata/reports/golden"
}
