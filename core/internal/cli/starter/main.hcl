# Two sites. With XFLOW_BROKER unset they both run in one process, with no server.

node "office" {
  broker = env("XFLOW_BROKER", "")
}

node "shop" { hub = "office" }

pipeline "orders" {
  extract "folder" {
    at      = "shop"
    path    = "inbox"
    pattern = "*.csv"
  }

  parse "csv" {
    charset = "utf-8"
    types   = { id = "int", quantity = "int", price = "decimal" }
  }

  transform "filter" {
    where = row.quantity > 0
  }

  transform "map" {
    set = { total = row.quantity * row.price }
  }

  compress "zstd" {}
  encrypt "xchacha20" {}

  format "csv" {}

  load "folder" {
    at   = "office"
    path = "out"
  }
}
