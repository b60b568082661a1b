# What the pipelines share: two hubs that trust each other, three clients, and a
# service. With XFLOW_BROKER unset the nodes all run in one process, on the
# embedded transport.

node "centre" {
  domain = "liaoning"
  broker = env("XFLOW_BROKER", "")
  trusts = ["nmg"]
}

node "nmg" {
  broker = env("XFLOW_BROKER", "")
  trusts = ["centre"]
}

node "station" { hub = "centre" }
node "harbour" { hub = "centre" }
node "bureau" { hub = "centre" }

service "Compression001" {
  plugin = "zstd"
  level  = 3
}
