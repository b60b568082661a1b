export CGO_ENABLED := 0

# 3.10 is the installed RabbitMQ. 4 is conda-forge's, which micromamba puts in RABBITMQ4.
RABBITMQ ?= 3.10
RABBITMQ4 ?= $(HOME)/.cache/xflow/rabbitmq4
ifeq ($(RABBITMQ),4)
export XFLOW_TEST_RABBITMQ := $(RABBITMQ4)/bin
servers: | $(RABBITMQ4)/bin/rabbitmq-server
.DEFAULT_GOAL := build
else ifneq ($(RABBITMQ),3.10)
$(error RABBITMQ must be 3.10 or 4)
endif

.PHONY: build run test test-rest test-db-1 test-db-2 test-db-3 race race-core race-e2e compat heavy matrix soak differential fuzz bench lint dist servers generate clean

build:
	go build -ldflags "-X github.com/xflow-etl/xflow/core/internal/cli.builtFrom=$$(git rev-parse HEAD 2>/dev/null)" -o bin/xflow ./cmd/xflow

# Runs the examples from scratch. Set XFLOW_BROKER to run them over RabbitMQ.
run: build
	rm -rf pipelines/out pipelines/.xflow
	bin/xflow run --once pipelines/*.hcl
	@echo; echo "Arrived:"; find pipelines/out -type f | sort | xargs wc -c

# The end-to-end tests build the binary, which Go's test cache does not see.
# Most database tests take turns and wait for their servers, so they run in three shards, beside the other packages.
GOTEST := go test -count=1 -timeout 30m
DBTEST := ./plugins/internal/dbtest
test: servers
	$(MAKE) -k -j 4 test-rest test-db-1 test-db-2 test-db-3

test-rest:
	$(GOTEST) -p 3 ./core/e2e ./internal/soak $$(go list ./... | grep -v '/dbtest$$')

test-db-1:
	$(GOTEST) -run '^Test[A-D]' $(DBTEST)

test-db-2:
	$(GOTEST) -run '^Test[E-N]' $(DBTEST)

test-db-3:
	$(GOTEST) -skip '^Test[A-N]' $(DBTEST)

# The core's tests, and a short end-to-end run of a binary that is built the same way. The detector needs cgo.
# SQLite's translated C is slow to instrument, so it is left out. A package that uses generic code of
# the standard library must not be: its copy would hide that code's synchronisation, and give false races.
RACE_E2E := EveryStageByBothPaths|FilesAreValidatedAtTheCentre|HangUpReloads|RunningNodeRetries|SignalDrains|DoubtsStandUntil|HubHasTheOriginCopy
race-core race-e2e: export CGO_ENABLED := 1
race-core race-e2e: export GOFLAGS += -gcflags=modernc.org/sqlite/lib=-race=false
race: servers
	$(MAKE) -j 2 race-core race-e2e

race-core:
	go test -race -vet=off -count=1 ./core/internal/...

race-e2e:
	go test -race -vet=off -count=1 -run '$(RACE_E2E)' ./core/e2e

# Nodes and plugins of a release, which is built from this repository's history, against this build.
RELEASE ?= 8303a60
CACHE ?= $(HOME)/.cache/xflow
compat: servers $(CACHE)/release-$(RELEASE)/xflow
	go test -count=1 -tags release -run Released ./core/e2e -release $(CACHE)/release-$(RELEASE)

$(CACHE)/release-%/xflow:
	mkdir -p $(@D)/source
	git archive $* | tar -x -C $(@D)/source
	go -C $(@D)/source build -o ../plugins/xflow-plugin-test ./core/e2e/testplugin
	go -C $(@D)/source build -o ../plugins/xflow-plugin-fixed ./sdk/examples/fixedwidth
	go -C $(@D)/source build -o ../xflow ./cmd/xflow

# The tests that have a small form in `make test`, at full size, and those on a cluster.
heavy: servers
	go test -count=1 -timeout 0 -v -run AtSize ./core/e2e -heavy -patience 10m -parallel 1

# SEED 0 picks one, and prints it.
DURATION ?= 30m
SEED ?= 0
soak: servers
	go test -count=1 -timeout 0 -v -run TestSoak ./internal/soak -duration $(DURATION) -seed $(SEED)

MODE ?= changes,log
differential: servers
	go test -count=1 -timeout 0 -v -run TestDifferential ./internal/difftest -duration $(DURATION) -seed $(SEED) -mode $(MODE)

# The database suite on the oldest and the newest PostgreSQL, and on MySQL, all from conda-forge.
SUITE := ./plugins/internal/dbtest ./plugins/postgres ./plugins/mysql ./plugins/sqlite $(wildcard ./internal/difftest)
matrix: servers | $(CACHE)/postgres13/bin/initdb $(CACHE)/postgres18/bin/initdb $(CACHE)/mysql8.4/bin/mysqld
	@status=0; for version in 13 18; do \
		echo "PostgreSQL $$version and MySQL 8.4"; \
		XFLOW_TEST_POSTGRES=$(CACHE)/postgres$$version/bin XFLOW_TEST_MYSQL=$(CACHE)/mysql8.4/bin \
			go test -count=1 -timeout 30m $(SUITE) || status=1; \
	done; exit $$status

$(CACHE)/postgres%/bin/initdb:
	micromamba create -y -q -p $(CACHE)/postgres$* -c conda-forge 'postgresql=$*'

$(CACHE)/mysql%/bin/mysqld:
	micromamba create -y -q -p $(CACHE)/mysql$* -c conda-forge 'mysql-server=$*'

# Runs each fuzz target whose name matches FUZZ, for FUZZTIME.
FUZZ ?= Fuzz
FUZZTIME ?= 30s
fuzz:
	@set -e; grep -rEo --include='*_test.go' '^func Fuzz[A-Za-z0-9]*' . | sed 's/:func /:/' | grep '$(FUZZ)' | while IFS=: read -r file name; do \
		echo "$$name in $${file%/*}"; \
		go test -run '^$$' -fuzz "^$$name\$$" -fuzztime $(FUZZTIME) -fuzzminimizetime 2s "$${file%/*}" </dev/null; \
	done

$(RABBITMQ4)/bin/rabbitmq-server:
	micromamba create -y -q -p $(RABBITMQ4) -c conda-forge 'rabbitmq-server>=4,<5'

bench: servers
	go run ./internal/bench $(BENCHFLAGS)

lint:
	scripts/tool golangci-lint run

# Writes archives, Debian packages and their checksums. A commit with no tag gives a snapshot.
dist:
	scripts/tool goreleaser release --clean --skip=publish --parallelism 1 $$(git describe --exact-match --tags >/dev/null 2>&1 || echo --snapshot)

servers:
	@scripts/install-servers

# Needs protoc, protoc-gen-go and protoc-gen-go-grpc.
generate:
	cd sdk/wire && protoc --go_out=. --go_opt=paths=source_relative --go-grpc_out=. --go-grpc_opt=paths=source_relative plugin.proto

clean:
	rm -rf bin dist pipelines/out pipelines/.xflow
