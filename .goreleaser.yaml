version: 2
project_name: xflow

builds:
  - main: ./cmd/xflow
    env: [CGO_ENABLED=0]
    flags: [-trimpath]
    ldflags:
      - -s -w
      - -X github.com/xflow-etl/xflow/core/internal/cli.release={{ .Version }}
      - -X github.com/xflow-etl/xflow/core/internal/cli.builtFrom={{ .FullCommit }}
    mod_timestamp: "{{ .CommitTimestamp }}"
    targets: [linux_amd64, linux_arm64, darwin_amd64, darwin_arm64, windows_amd64]

archives:
  - formats: [tar.gz]
    format_overrides:
      - goos: windows
        formats: [zip]
    wrap_in_directory: true
    files: [README.md, CONTRIBUTING.md, docs/*.md, docs/guides/*.md, docs/images/*, packaging/xflow.service]

nfpms:
  - formats: [deb]
    description: Moves files and database changes between sites, exactly once
    maintainer: The xflow project
    section: net
    dependencies: [passwd]
    contents:
      - src: packaging/xflow.service
        dst: /lib/systemd/system/xflow.service
      - dst: /etc/xflow
        type: dir
      - src: README.md
        dst: /usr/share/doc/xflow/README.md
      - src: docs
        dst: /usr/share/doc/xflow/docs
        type: tree
    scripts:
      postinstall: packaging/postinstall
      preremove: packaging/preremove

checksum:
  name_template: SHA256SUMS

snapshot:
  version_template: "{{ .Version }}+{{ .ShortCommit }}"

changelog:
  disable: true
