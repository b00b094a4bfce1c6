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
    - lll
    - nolintlint
    - unconvert
    - usestdlibvars
  settings:
    lll:
      line-length: 139
      tab-width: 4
    nolintlint:
      require-explanation: true
      require-specific: true
    # The layers of docs/architecture.md, from the bottom up.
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
        no-temporal:
          files: ["${config-path}/internal/{wire,message,join,report,sealed,bundle,sitelist,yamldoc,git,catalog,render,validate,ingit,hub,spoke,precache,upgrade,diff,review,convert,dispatch,freeze,rollout,rolloutfile,gitrollout,auth}/**", "!$test"]
          deny:
            - {pkg: go.temporal.io, desc: these packages know nothing of Temporal}
        stored:
          files: ["${config-path}/internal/{wire,message,yamldoc}/**", "!$test"]
          list-mode: lax
          deny: &ours
            - {pkg: github.com/ztpflow/ztpflow/, desc: imports point one way}
          allow:
            - github.com/ztpflow/ztpflow/contract
        files:
          files: ["${config-path}/internal/{git,catalog,render,freeze,rolloutfile}/**", "!$test"]
          list-mode: lax
          deny: *ours
          allow:
            - github.com/ztpflow/ztpflow/contract
            - github.com/ztpflow/ztpflow/internal/yamldoc
            - github.com/ztpflow/ztpflow/internal/memo
            - github.com/ztpflow/ztpflow/internal/auth
            - github.com/ztpflow/ztpflow/internal/git
            - github.com/ztpflow/ztpflow/internal/render
            - github.com/ztpflow/ztpflow/internal/catalog
            - github.com/ztpflow/ztpflow/internal/freeze
            - github.com/ztpflow/ztpflow/internal/rolloutfile
        hub-client:
          files: ["${config-path}/internal/hub/kube/**", "!$test"]
          list-mode: lax
          deny: *ours
          allow:
            - github.com/ztpflow/ztpflow/contract
            - github.com/ztpflow/ztpflow/internal/wire
            - github.com/ztpflow/ztpflow/internal/memo
            - github.com/ztpflow/ztpflow/internal/render
        hub-readers:
          files: ["${config-path}/internal/hub/{store,inventory,policy,install,metal3}/**", "!$test"]
          list-mode: lax
          deny: *ours
          allow:
            - github.com/ztpflow/ztpflow/contract
            - github.com/ztpflow/ztpflow/internal/wire
            - github.com/ztpflow/ztpflow/internal/render
            - github.com/ztpflow/ztpflow/internal/rollout
            - github.com/ztpflow/ztpflow/internal/freeze
            - github.com/ztpflow/ztpflow/internal/hub/kube
            - github.com/ztpflow/ztpflow/internal/hub/store
        hub-writers:
          files: ["${config-path}/internal/hub/{apply,teardown,watch}/**", "!$test"]
          list-mode: lax
          deny: *ours
          allow:
            - github.com/ztpflow/ztpflow/contract
            - github.com/ztpflow/ztpflow/internal/wire
            - github.com/ztpflow/ztpflow/internal/render
            - github.com/ztpflow/ztpflow/internal/yamldoc
            - github.com/ztpflow/ztpflow/internal/hub/kube
            - github.com/ztpflow/ztpflow/internal/hub/store
            - github.com/ztpflow/ztpflow/internal/hub/inventory
            - github.com/ztpflow/ztpflow/internal/hub/policy
            - github.com/ztpflow/ztpflow/internal/hub/install
            - github.com/ztpflow/ztpflow/internal/hub/metal3
            - github.com/ztpflow/ztpflow/internal/freeze
        below-activities:
          files: ["${config-path}/internal/{validate,ingit,spoke,precache,upgrade,diff,review,convert,dispatch,rollout,gitrollout,auth,visibility,pace,handover,health,announce,doctor}/**", "!$test"]
          deny:
            - {pkg: github.com/ztpflow/ztpflow/activities, desc: imports point one way}
            - {pkg: github.com/ztpflow/ztpflow/workflows, desc: imports point one way}
            - {pkg: github.com/ztpflow/ztpflow/starter, desc: imports point one way}
            - {pkg: github.com/ztpflow/ztpflow/worker, desc: imports point one way}
        activities:
          files: ["${config-path}/activities/**", "!$test"]
          deny:
            - {pkg: github.com/ztpflow/ztpflow/workflows, desc: imports point one way}
            - {pkg: github.com/ztpflow/ztpflow/starter, desc: imports point one way}
            - {pkg: github.com/ztpflow/ztpflow/worker, desc: imports point one way}
        flow:
          files: ["${config-path}/workflows/internal/flow/**", "!$test"]
          list-mode: lax
          deny: *ours
          allow:
            - github.com/ztpflow/ztpflow/contract
            - github.com/ztpflow/ztpflow/internal/wire
            - github.com/ztpflow/ztpflow/internal/auth
            - github.com/ztpflow/ztpflow/activities
        lives:
          files: ["${config-path}/workflows/internal/{unit,repo,upgrade,rollout,rolloutfile,query}/**", "!$test"]
          list-mode: lax
          deny: *ours
          allow:
            - github.com/ztpflow/ztpflow/contract
            - github.com/ztpflow/ztpflow/internal/wire
            - github.com/ztpflow/ztpflow/internal/message
            - github.com/ztpflow/ztpflow/internal/auth
            - github.com/ztpflow/ztpflow/internal/upgrade
            - github.com/ztpflow/ztpflow/workflows/internal/flow
        site:
          files: ["${config-path}/workflows/internal/site/**", "!$test"]
          list-mode: lax
          deny: *ours
          allow:
            - github.com/ztpflow/ztpflow/contract
            - github.com/ztpflow/ztpflow/internal/wire
            - github.com/ztpflow/ztpflow/workflows/internal/flow
            - github.com/ztpflow/ztpflow/workflows/internal/unit
        starter:
          files: ["${config-path}/starter/**", "!$test"]
          list-mode: lax
          deny: *ours
          allow:
            - github.com/ztpflow/ztpflow/contract
            - github.com/ztpflow/ztpflow/internal/wire
            - github.com/ztpflow/ztpflow/internal/auth
            - github.com/ztpflow/ztpflow/internal/freeze
            - github.com/ztpflow/ztpflow/internal/health
            - github.com/ztpflow/ztpflow/internal/join
            - github.com/ztpflow/ztpflow/internal/report
            - github.com/ztpflow/ztpflow/internal/sealed
            - github.com/ztpflow/ztpflow/internal/pace
            - github.com/ztpflow/ztpflow/internal/visibility
            - github.com/ztpflow/ztpflow/starter
        worker:
          files: ["${config-path}/worker/**", "!$test"]
          deny:
            - {pkg: github.com/ztpflow/ztpflow/starter, desc: imports point one way}
        below-server:
          files: ["$all", "!$test", "!${config-path}/cmd/**", "!${config-path}/internal/{cli,server}/**"]
          deny:
            - {pkg: github.com/ztpflow/ztpflow/internal/server, desc: imports point one way}
        below-command:
          files: ["$all", "!$test", "!${config-path}/cmd/**"]
          deny:
            - {pkg: github.com/ztpflow/ztpflow/internal/cli, desc: imports point one way}
            - {pkg: github.com/ztpflow/ztpflow/internal/embedded, desc: only the command links Temporal's server}
  exclusions:
    rules:
      - {path: _test\.go$, linters: [lll]}

formatters:
  enable:
    - gofmt

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
