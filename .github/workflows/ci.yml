name: CI

on:
  push:
    branches: [main]
    tags: ["v*"]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v4
        with: {persist-credentials: false}
      - uses: actions/setup-go@v5
        with: {go-version-file: go.mod}
      # make lint and make test. The test node needs root.
      - run: sudo env "PATH=$PATH" .ci/run

  dist:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
      # The version comes from the tags.
      - uses: actions/checkout@v4
        with: {fetch-depth: 0, persist-credentials: false}
      - uses: actions/setup-go@v5
        with: {go-version-file: go.mod}
      - run: make dist DIST=dist
      - uses: actions/upload-artifact@v4
        with: {name: dist, path: dist, retention-days: 7}

  release:
    if: github.ref_type == 'tag'
    needs: [test, dist]
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with: {name: dist}
      - run: sha256sum --check SHA256SUMS
      - run: gh release create "$GITHUB_REF_NAME" --repo "$GITHUB_REPOSITORY" --verify-tag --generate-notes ./*
        env:
          GH_TOKEN: ${{ github.token }}
