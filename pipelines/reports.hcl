# Gather: two sites send their reports to the bureau. The centre relays them,
# and cannot read them.

pipeline "reports" {
  extract "folder" {
    at      = ["station", "harbour"]
    path    = "in/${node.name}"
    exclude = ["*.tmp"]
  }

  compress "lz4" {}
  encrypt "xchacha20" {}

  load "folder" {
    at   = "bureau"
    path = "out/bureau/reports"
  }
}
