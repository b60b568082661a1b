export CGO_ENABLED := 0

.PHONY: build run test bench lint dist servers generate clean

build:
	go build -o bin/xflow ./cmd/xflow

# Runs the examples from scratch. Set XFLOW_BROKER to run them over RabbitMQ.
run: build
	rm -rf pipelines/out pipelines/.xflow
	bin/xflow run --once pipelines/*.hcl
	@echo; echo "Arrived:"; find pipelines/out -type f | sort | xargs wc -c

# The end-to-end tests build the binary, which Go's test cache does not see.
test: servers
	go test -count=1 -timeout 12m ./...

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
