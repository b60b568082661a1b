# Records: the station's CSV files become rows of the bureau's database. The
# centre drops the readings of a probe that was out of the water.

pipeline "readings" {
  priority = 5          # 0 to 9; 9 goes first
  batch { rows = 5000 } # the paper's maxline; also `bytes`, `wait`

  extract "folder" {
    at      = "station" # a node or a list of nodes
    path    = "inbox"
    pattern = "*.csv"
  }
  parse "csv" {
    charset = "utf-8"
    types   = { id = "int", ph = "decimal" }
  }
  transform "filter" {
    at    = "centre" # the hub opens these packets; otherwise it relays them unread
    where = row.ph > 0
  }

  protocol "xml" {}
  encode "charset" { name = "gb18030" }
  compress "Compression001" {}
  encrypt "xchacha20" {} # keys come from the nodes' identities

  load "sqlite" {
    at     = "bureau"
    path   = "out/readings.db"
    table  = "readings"
    key    = ["id"]
    create = true
  }
}
