version: 2
project_name: castellan
builds:
  - main: ./cmd/castellan
    env: [CGO_ENABLED=0]
    goos: [linux, darwin, windows]
    goarch: [amd64, arm64]
    flags: [-trimpath, -buildvcs=true]
    ldflags: ["-s -w -X castellan/internal/cli.release={{.Version}}"]
    mod_timestamp: "{{.CommitTimestamp}}"
archives:
  - formats: [tar.gz]
    format_overrides:
      - goos: windows
        formats: [zip]
    files: [README.md, CHANGELOG.md, docs]
changelog:
  disable: true
