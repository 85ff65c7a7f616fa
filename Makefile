VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo dev)
ARCH    ?= $(shell go env GOARCH)
IMAGE   ?= gleaner:dev
# For make dist. REPOSITORY is the image's name in its archive, the chart and the manifests.
PLATFORMS  ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64
REPOSITORY ?= gleaner
DIST       ?= dist/$(VERSION)
# For make soak and make fuzz.
FOR      ?= 20m
SEED     ?= 1
KIND     ?= namespace
FUZZTIME ?= 3m

# Every build but the race detector's uses the image's flags, and so shares its cache.
export CGO_ENABLED = 0
export GOFLAGS := $(shell go env GOFLAGS) -trimpath

UNIT = ./cmd/... ./internal/... ./pkg/...
TIMED = ./test/bench ./test/e2e
# The modules beside the main one, which ./... leaves out.
MODULES = $(dir $(wildcard */go.mod))

.PHONY: build image manifest dashboards dist demo bench test test-unit test-e2e test-full soak fuzz lint clean

# hack/image/agent.go says what the tag is for.
build:
	go build -tags grpcnotrace -ldflags '-s -w -X main.version=$(VERSION)' -o bin/gleaner ./cmd/agent

image:
	@mkdir -p dist
	go run ./hack/cmd/image -o dist/gleaner-$(ARCH).tar -arch $(ARCH) -tag $(IMAGE) -version $(VERSION)

manifest:
	go run ./hack/cmd/manifest

dashboards:
	go -C dashboards run .

dist:
	go run ./hack/cmd/dist -o '$(DIST)' -version '$(VERSION)' -repository '$(REPOSITORY)' $(PLATFORMS)

# KEEP=1 leaves the node up afterwards.
demo:
	go run ./test/cmd/demo $(if $(filter-out 0,$(KEEP)),-keep)

bench:
	go run ./test/cmd/bench $(ARGS)

test:
	$(MAKE) test-unit
	$(MAKE) test-e2e

test-unit:
	CGO_ENABLED=1 go test -race $(UNIT)
	set -e; for module in $(MODULES); do go -C $$module test ./...; done

# The packages of TIMED run one at a time: their nodes count all else on the machine as load.
# -v shows what is skipped, and why, and ends with each scenario's time.
test-e2e:
	go test -count=1 -timeout 30m $(TAGS) $$(go list ./hack/... ./test/... | grep -vxF "$$(go list $(TIMED))")
	go test -v -p 1 -count=1 -timeout 100m $(TAGS) $(TIMED)

test-full:
	$(MAKE) test TAGS='-tags full'

soak:
	go run ./test/cmd/soak -for $(FOR) -seed $(SEED) -kind $(KIND)

fuzz:
	@set -e; for package in $$(go list $(UNIT)); do \
		for target in $$(go test -list '^Fuzz' $$package | grep '^Fuzz'); do \
			echo "$$package $$target"; go test -run '^$$' -fuzz "^$$target$$" -fuzztime $(FUZZTIME) -fuzzminimizetime 1s $$package; \
		done; \
	done

# Each checkout has a cache of its own. A cached finding names the files of the checkout that made it, and the
# linter reads those files to apply its exclusions.
lint: export GOLANGCI_LINT_CACHE = $(CURDIR)/bin/lint-cache
lint:
	@unformatted=$$(gofmt -l .); [ -z "$$unformatted" ] || { echo "run gofmt on: $$unformatted"; exit 1; }
	set -e; linter=$$(go run ./hack/cmd/tools golangci-lint); \
	for module in . $(MODULES); do (cd $$module && go vet -tags full ./... && "$$linter" run); done

clean:
	rm -rf bin dist
