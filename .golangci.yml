version: "2"

run:
  build-tags: [soak, record, handover]

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errorlint
    - nolintlint
    - unconvert
    - usestdlibvars
  settings:
    nolintlint:
      require-explanation: true
      require-specific: true
    # Imports point one way, and anything may import contract:
    # cmd -> cli -> starter, worker -> workflows -> activities -> internal/{git,catalog,render,hub,spoke,upgrade}
    depguard:
      rules:
        contract:
          files: ["${config-path}/contract/**"]
          list-mode: strict
          allow: ["$gostd", "github.com/stretchr/testify", "github.com/ztpflow/ztpflow/contract"]
        sandbox:
          files:
            - "$all"
            - "!$test"
            - "!${config-path}/internal/sim/**"
            - "!${config-path}/cmd/ztpsim/**"
            - "!${config-path}/tests/**"
          deny:
            - {pkg: github.com/ztpflow/ztpflow/internal/sim, desc: the product does not know the sandbox}
            - {pkg: github.com/ztpflow/ztpflow/tests, desc: only tests use it}
        core:
          files:
            - "${config-path}/internal/{git,yamldoc,catalog,render,validate,hub,spoke,upgrade,ingit,diff,rollout,rolloutfile}/**"
            - "!$test"
          deny:
            - {pkg: go.temporal.io, desc: these packages know nothing of Temporal}
            - {pkg: github.com/ztpflow/ztpflow/activities, desc: imports point one way}
        below-workflows:
          files:
            - "${config-path}/internal/{git,yamldoc,catalog,render,validate,hub,spoke,upgrade,ingit,diff,rollout,rolloutfile}/**"
            - "${config-path}/activities/**"
            - "!$test"
          deny:
            - {pkg: github.com/ztpflow/ztpflow/workflows, desc: imports point one way}
        below-worker:
          files:
            - "${config-path}/internal/{git,yamldoc,catalog,render,validate,hub,spoke,upgrade,ingit,diff,rollout,rolloutfile}/**"
            - "${config-path}/{activities,workflows}/**"
            - "!$test"
          deny:
            - {pkg: github.com/ztpflow/ztpflow/starter, desc: imports point one way}
            - {pkg: github.com/ztpflow/ztpflow/worker, desc: imports point one way}
        below-cli:
          files:
            - "$all"
            - "!$test"
            - "!${config-path}/cmd/**"
            - "!${config-path}/internal/{cli,embedded}/**"
          deny:
            - {pkg: github.com/ztpflow/ztpflow/internal/cli, desc: imports point one way}
            - {pkg: github.com/ztpflow/ztpflow/internal/embedded, desc: only the command links Temporal's server}

formatters:
  enable:
    - gofmt

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
