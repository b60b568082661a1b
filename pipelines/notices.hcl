# Fan out: the bureau publishes each notice once, and the centre copies it to
# both sites, ahead of other traffic.

pipeline "notices" {
  priority = 8

  extract "folder" {
    at      = "bureau"
    path    = "in/bureau"
    pattern = "*.txt"
  }

  compress "Compression001" {}
  encrypt "aes-gcm" {}

  load "folder" {
    at   = ["station", "harbour"]
    path = "out/${node.name}/notices"
  }
}
