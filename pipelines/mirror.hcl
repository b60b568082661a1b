# Synchronisation: each site keeps a copy of the bureau's database, which the
# pipeline "readings" makes; until it has, this one is held. Leave `xflow run`
# running, change a row of out/readings.db, and the sites' copies follow.

pipeline "mirror" {
  extract "sqlite" {
    at     = "bureau"
    path   = "out/readings.db"
    tables = ["readings"]
  }

  compress "lz4" {}

  load "sqlite" {
    at     = ["station", "harbour"]
    path   = "out/${node.name}/readings.db"
    create = true
    # The harbour keeps only the outfall's rows.
    route = to.name == "station" || row.site == "outfall"
  }
}
