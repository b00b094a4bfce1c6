# Every task uses the same build flags, so that all share one build cache: a cold build takes minutes.
export CGO_ENABLED = 0

GO ?= go
TOOLS ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/ztpflow/tools
WORKFLOWCHECK_VERSION = v0.6.0
WORKFLOWCHECK = $(TOOLS)/workflowcheck-$(WORKFLOWCHECK_VERSION)/workflowcheck
# The packages that have locks or goroutines of their own.
RACE_PACKAGES = ./activities/... ./worker/... ./starter/... \
	$(foreach name,hub web git catalog memo cached metrics announce health,./internal/$(name)/...)
# The last release, whose data every later one must open.
RELEASE = 49f010a
RELEASED = $(TOOLS)/ztpflow-$(RELEASE)/ztpflow
BENCH ?= .
SITES ?= 10000
# Each platform but the host's is a cold build.
PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64
VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo devel)
DIST ?= dist
# This gives the costliest end-to-end tests smaller inputs, and skips one that repeats another in a dearer layout.
SHORT ?= -short
SEED ?= 1
SOAK_SITES ?= 200
# Each day's histories are a set of their own, so that recording never replaces what a release left.
HISTORIES ?= tests/replay/testdata/$(shell date -u +%F)
# Between them these end-to-end tests go through every workflow and every phase.
RECORDED ?= TestRarer CarriesOn KillInEveryPhase StuckFinalizer ByTrailer UntilReprovisioned DryRunLists ReleaseLeaves \
	PausedSite RetryPutsBack GoneFromGit SetWaitsFor FlapStarts StorageBars IgnoredRequest LateWorkers MissingAPI \
	OnlyAnApproved AnnouncedOnce ReinstallKeeps WorkerJoins ForceEnds TakenOver DriftIsMended RefusedToken MachineLeftRunning ResetStartsNo \
	HandWrittenClusterIsInstalled BesideARunningTALM TellTheTruth RolloutsByCommitsAlone FreezesAndTheVersion \
	ASeedIsPrepared EachFailedPrep KilledInMidPivot PreparedByDay PreCacheSucceeds \
	OneSiteAcrossHubs SitesMoveThough CannotReachItsNewHub ThreeHubsGoesOn DrainsAHub EachHubHasAWorker OneRequestAnswers ARegionsTeam \
	ThePagesFollow ATerminatedUpgradeSaysSo
# These lean on what only the stock servers have: replicas, RBAC, schemas and field ownership.
STOCK_CORE = OneWorkerStandsIn DryRunOnTheServer FitTheRealSchemas EveryFormatAndShape PushAndWebhook LabelChange HubWouldRefuse \
	DeprovisionByAPI WavesAreEnforced DriftIsMended DoctorPasses CopiedSiteFile RefusedToken AWholeLifeNeeds

.DEFAULT_GOAL := help
.PHONY: help build dist test test-all test-unit test-e2e test-stock test-stock-core test-handover test-race soak record lint workflowcheck check-deploy check-alerts fmt demo bench bench-released bench-small clean

help: ## List every task
	@awk -F ':.*## ' '/^[a-z0-9-]+:.*## / { printf "  %-16s %s\n", $$1, $$2 }' $(MAKEFILE_LIST)

build: ## Build bin/ztpflow and bin/ztpsim
	$(GO) build -o bin/ ./cmd/ztpflow ./cmd/ztpsim

dist: ## Write an archive for each of PLATFORMS, and their checksums, to DIST
	@GO='$(GO)' .ci/dist '$(DIST)' '$(VERSION)' $(PLATFORMS)

demo: build ## Install the example sites on a sandbox hub, and stay up until Ctrl-C
	$(GO) build -o bin/ ./examples/demo
	@exec bin/demo

test: test-unit test-e2e ## Run all tests; needs only Go, make and git

test-all: SHORT =
test-all: test test-stock test-handover test-race bench-small soak ## Run every test, also the slow ones that CI leaves out
	ZTPFLOW_E2E_HUB=stock $(MAKE) test-handover

test-unit: ## Run all but the end-to-end tests
	$(GO) test -timeout 20m $(filter-out %/tests/e2e,$(shell $(GO) list ./...))

test-e2e: ## Run the end-to-end tests on the sandbox
	$(GO) test $(SHORT) -count=1 -timeout 30m ./tests/e2e/...

test-stock: ## Run the end-to-end tests with two workers, on Temporal's server, PostgreSQL and stock kube-apiserver
	ZTPFLOW_E2E_HUB=stock $(GO) test -count=1 -timeout 30m ./tests/e2e/...

test-stock-core: ## Run a chosen few of those
	ZTPFLOW_E2E_HUB=stock $(GO) test -count=1 -timeout 30m ./tests/e2e -run "$$(echo $(STOCK_CORE) | tr ' ' '|')"

test-handover: $(RELEASED) ## Open a fleet that the last release left; needs that commit in the clone
	ZTPFLOW_E2E_RELEASED=$(RELEASED) $(GO) test -tags handover -count=1 -timeout 20m ./tests/e2e -run TheReleasedProgram

$(RELEASED):
	rm -rf $(@D) && mkdir -p $(@D)/source
	git archive --output $(@D)/source.tar $(RELEASE) && tar -x -f $(@D)/source.tar -C $(@D)/source
	cd $(@D)/source && $(GO) build -o $@ ./cmd/ztpflow

soak: ## Take SOAK_SITES sites through their lives while every part fails in turn; SEED picks how
	ZTPFLOW_E2E_HUB=stock CI=true $(GO) test -tags soak -count=1 -timeout 45m -v ./tests/soak -seed $(SEED) -sites $(SOAK_SITES)

record: ## Record the workflows' histories into HISTORIES, and replay them
	ZTPFLOW_E2E_RECORD=$(abspath $(HISTORIES)) $(GO) test $(SHORT) -tags record -count=1 -timeout 20m ./tests/e2e -run "$$(echo $(RECORDED) | tr ' ' '|')"
	$(GO) test -count=1 ./tests/replay

test-race: ## Run the concurrent packages under the race detector; needs a C compiler
	CGO_ENABLED=1 $(GO) test -race -timeout 20m $(RACE_PACKAGES)

bench: ## Measure fleets of up to SITES sites on stock kube-apiserver; BENCH=regexp picks some
	$(GO) test -run '^$$' -bench '$(BENCH)' -benchtime 1x -timeout 6h ./tests/bench -sites $(SITES)
	$(GO) test -run '^$$' -bench '$(BENCH)' ./internal/validate
	$(GO) test -run '^$$' -bench '$(BENCH)' -benchtime 1x -timeout 1h ./internal/review -sites $(SITES)

bench-released: $(RELEASED) ## Measure this checkout and the last release in turns, and the handover between them
	$(GO) test -run '^$$' -bench 'Beside|Handover' -benchtime 1x -timeout 3h ./tests/bench -sites $(SITES) -beside $(RELEASED)

bench-small: ## Run the fleet benchmarks on a few sites, only to see that they work
	$(GO) test -run '^$$' -bench . -benchtime 1x ./tests/bench -sites 20

# Its cache holds the paths of files but is not keyed by them, so each checkout needs its own.
lint: ## Run golangci-lint
	GOLANGCI_LINT_CACHE='$(TOOLS)/lint-cache$(CURDIR)' golangci-lint run ./...

workflowcheck: $(WORKFLOWCHECK) ## Check that the workflows are deterministic
	$(WORKFLOWCHECK) -config workflows/workflowcheck.yaml -test=false ./workflows/... ./internal/announce/... ./internal/health/...

$(WORKFLOWCHECK):
	GOBIN=$(@D) $(GO) install go.temporal.io/sdk/contrib/tools/workflowcheck@$(WORKFLOWCHECK_VERSION)

check-deploy: ## Check the Compose file and the kustomize bases; needs docker-compose and kustomize
	docker-compose config --quiet
	for base in single replicated observe monitoring; do kustomize build deploy/$$base >/dev/null || exit; done

check-alerts: ## Fire the alert rules; needs promtool
	.ci/check-alerts

fmt: ## Format the code
	$(GO) fmt ./...

clean: ## Remove what was built
	rm -rf bin
