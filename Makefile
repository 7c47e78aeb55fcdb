GO      ?= go
PREFIX  ?= $(HOME)/.local
VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo devel)
# Without cgo the programs are static, and start sooner. So they do on Linux if their parts lie on 2 MiB pages.
SYSTEM   = $(shell $(GO) env GOOS)
# Go's older collector, while there is one, touches fewer pages in a process that never collects.
OLDER_GC = $(shell GOEXPERIMENT=nogreenteagc $(GO) env GOEXPERIMENT 2>/dev/null)
BUILD    = CGO_ENABLED=0 GOEXPERIMENT=$(OLDER_GC) $(GO) build -trimpath -ldflags '-s -w $(if $(filter linux,$(SYSTEM)),-R 0x200000) -X github.com/zqk-governance/kgov/internal/release.name=$(VERSION)'
# PAD runs on this machine, whichever one the program is for.
PAD      = $(if $(filter linux,$(SYSTEM)),CGO_ENABLED=0 GOOS= GOARCH= $(GO) run ./internal/release/pad,@:)
TARGETS := linux-amd64 linux-arm64 darwin-amd64 darwin-arm64 windows-amd64

.PHONY: build install demo test soak agents bench docs fixtures dist clean

build:
	$(BUILD) -o bin/ ./cmd/...
	$(PAD) bin/kgov

install: build
	mkdir -p '$(DESTDIR)$(PREFIX)/bin'
	install -m 0755 bin/kgov bin/kgovd '$(DESTDIR)$(PREFIX)/bin/'

demo: build
	@bin/kgov demo

# RACE=1 adds the race detector, which needs a C compiler. It leaves out the slow packages
# that test through built programs or in one goroutine, where it would find nothing.
UNRACED := /(cmd/kgov|examples|fixtures|layers|evidence|fleet|powercut|reach|starter|front/cli|handover|front/hook|sshsig|state/audit|vqx|zqkimport)$$
# It also leaves out tests that drive a browser, or that run all of a package's tests again.
UNRACED_TESTS := InChromium|TheServiceIsTheSame

test:
ifdef RACE
	CGO_ENABLED=0 $(GO) test $$($(GO) list ./... | grep -E '$(UNRACED)')
	CGO_ENABLED=0 $(GO) test -run '$(UNRACED_TESTS)' ./pkg/kernel ./internal/front/web
	$(GO) test -race -p 3 -skip '$(UNRACED_TESTS)' $$($(GO) list ./... | grep -vE '$(UNRACED)')
else
	$(GO) test ./...
endif

soak:
	KGOV_SOAK=1 $(GO) test -count=1 -timeout 2h -v ./internal/evidence/... ./internal/broker ./fixtures
	KGOV_SOAK=1 $(GO) test -count=1 -timeout 20m -run OnPostgres ./pkg/kernel

# The real coding agents take 1.4 GB, and run only in namespaces of their own, on Linux.
AGENTS  ?= $(CURDIR)/.agents
CLIENTS ?= @anthropic-ai/claude-code@2.1.358 @openai/codex@0.177.4 @google/gemini-cli@0.72.0 @github/copilot@1.0.102

agents:
	npm install --prefix '$(AGENTS)' --no-audit --no-fund --ignore-scripts $(CLIENTS)
	KGOV_TEST_AGENTS='$(AGENTS)' $(GO) test -count=1 -timeout 30m -v ./internal/evidence/agents

bench: build
	cd bench && KGOV_TEST_AGENTS='$(AGENTS)' $(GO) run . -kgov ../bin/kgov $(BENCHFLAGS)

docs:
	$(GO) test ./internal/front/cli -run TestReference -update
	$(GO) test ./internal/front/server -run PublishedDescription -update

# Only until a format and its rules are released. From then on, a failing fixture means that the code is wrong.
fixtures:
	$(GO) test -count=1 ./fixtures/rules-2/testdata/generate
	$(GO) test -count=1 ./fixtures -run WriteStores -write
	$(GO) test -count=1 ./fixtures

dist: $(TARGETS:%=dist-%)
	cd dist && { sha256sum *.tar.gz 2>/dev/null || shasum -a 256 *.tar.gz; } > SHA256SUMS

dist-%: SYSTEM = $(word 1,$(subst -, ,$*))
dist-%:
	rm -rf dist/kgov-$(VERSION)-$*
	GOOS=$(SYSTEM) GOARCH=$(word 2,$(subst -, ,$*)) $(BUILD) -o dist/kgov-$(VERSION)-$*/ ./cmd/...
	$(PAD) dist/kgov-$(VERSION)-$*/kgov
	cp -R README.md CHANGELOG.md docs dist/kgov-$(VERSION)-$*/
	tar -C dist -czf dist/kgov-$(VERSION)-$*.tar.gz kgov-$(VERSION)-$*
	rm -rf dist/kgov-$(VERSION)-$*

clean:
	rm -rf bin dist .agents
