version: "2"
run:
  build-tags: [full]
  timeout: 15m
linters:
  default: standard
  enable: [bodyclose, copyloopvar, durationcheck, misspell, nolintlint, unconvert]
  settings:
    misspell:
      ignore-rules: [supress] # Tests type it, as operators do.
issues:
  max-same-issues: 0
formatters:
  enable: [gofmt]
