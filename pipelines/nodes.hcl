# One hub and three clients. With XFLOW_BROKER unset they all run in one
# process, on the embedded transport.

node "centre" {
  domain = "liaoning"
  broker = env("XFLOW_BROKER", "")
}

node "station" { hub = "centre" }
node "harbour" { hub = "centre" }
node "bureau" { hub = "centre" }
