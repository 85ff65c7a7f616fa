version: "2"
run:
  build-tags: [full]
  timeout: 15m
linters:
  default: standard
  enable: [bodyclose, copyloopvar, durationcheck, gocognit, lll, misspell, nolintlint, unconvert]
  settings:
    gocognit:
      min-complexity: 20
    lll:
      line-length: 120
    misspell:
      ignore-rules: [supress] # Tests type it, as operators do.
  exclusions:
    rules:
      - linters: [lll]
        source: '`(json|influx|metric):"' # Go has no way to break a struct's tag.
issues:
  max-same-issues: 0
formatters:
  enable: [gofmt]
