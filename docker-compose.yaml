# Two workers and the API on a separate Temporal with PostgreSQL, installing the example sites on the sandbox hub.
# It is for trying that layout out: Temporal has no authentication, and the token below is public. See docs/deploying.md.
name: ztpflow

x-ztpflow: &ztpflow
  build: {context: ., dockerfile: deploy/Dockerfile, target: ztpflow}
  # The sandbox's image has no shell for a health check, so a worker may start before the kubeconfig is there.
  restart: on-failure
  stop_grace_period: 30s
  environment:
    TEMPORAL_ADDRESS: temporal:7233
    ZTPFLOW_TEMPORAL_UI_URL: http://127.0.0.1:8233
    ZTPFLOW_REPO: /git/fleet.git
    ZTPFLOW_PATH: sites,policies
    ZTPFLOW_POLL: 10s
    ZTPFLOW_REFERENCE: /reference
    ZTPFLOW_KUBECONFIG: /sandbox/kubeconfig
    ZTPFLOW_DATA_DIR: /data
    ZTPFLOW_APPROVAL_KEY: not-a-real-approval-key-for-compose
    # For `docker compose exec api ztpflow site list`.
    ZTPFLOW_TOKEN: not-a-real-token-for-compose

services:
  postgresql:
    image: postgres:16
    environment:
      POSTGRES_USER: temporal
      POSTGRES_PASSWORD: not-a-real-password
    volumes:
      - postgresql:/var/lib/postgresql/data
    healthcheck:
      test: [CMD, pg_isready, --host=127.0.0.1, --username=temporal]
      interval: 2s
      retries: 60

  # Each step passes over what is already there.
  temporal-schema:
    image: temporalio/admin-tools:1.32.1
    environment: {SQL_PLUGIN: postgres12, SQL_HOST: postgresql, SQL_PORT: "5432", SQL_USER: temporal, SQL_PASSWORD: not-a-real-password}
    entrypoint:
      - sh
      - -ec
      - |
        for pair in temporal:temporal temporal_visibility:visibility; do
          export SQL_DATABASE=$${pair%:*}
          temporal-sql-tool create-database
          temporal-sql-tool setup-schema -v 0.0
          temporal-sql-tool update-schema --schema-name postgresql/v12/$${pair#*:}
        done
    depends_on:
      postgresql: {condition: service_healthy}

  temporal:
    image: temporalio/server:1.32.1
    environment:
      DB: postgres12
      DB_PORT: "5432"
      POSTGRES_SEEDS: postgresql
      POSTGRES_USER: temporal
      POSTGRES_PWD: not-a-real-password
      DYNAMIC_CONFIG_FILE_PATH: /etc/temporal/dynamic.yaml
    configs:
      - {source: temporal, target: /etc/temporal/dynamic.yaml}
    ports:
      - 127.0.0.1:7233:7233
    depends_on:
      temporal-schema: {condition: service_completed_successfully}

  temporal-namespace:
    image: temporalio/admin-tools:1.32.1
    environment:
      TEMPORAL_ADDRESS: temporal:7233
    entrypoint:
      - sh
      - -ec
      - |
        for attempt in $$(seq 90); do
          temporal operator namespace describe --namespace default && exit
          temporal operator namespace create --namespace default --retention 30d || sleep 2
        done
        exit 1
    depends_on:
      temporal: {condition: service_started}

  temporal-ui:
    image: temporalio/ui:2.48.1
    environment:
      TEMPORAL_ADDRESS: temporal:7233
      # It answers to any Host, so a web page that you visit could otherwise send commands through it.
      TEMPORAL_DISABLE_WRITE_ACTIONS: "true"
    ports:
      - 127.0.0.1:8233:8080
    depends_on:
      temporal-namespace: {condition: service_completed_successfully}

  sandbox:
    build: {context: ., dockerfile: deploy/Dockerfile, target: sandbox}
    command: [up, --listen=0.0.0.0:6443, --advertise=sandbox:6443, --data-dir=/data/hub, --kubeconfig-out=/data/kubeconfig]
    volumes:
      - sandbox:/data

  # Commits examples/repository as it is now. `docker compose run --rm commit` does so again.
  commit:
    image: golang:1.26
    entrypoint:
      - sh
      - -ec
      - |
        git init --quiet --bare --initial-branch=main /git/fleet.git
        export GIT_DIR=/git/fleet.git GIT_WORK_TREE=/examples
        git add --all
        git -c user.name=Compose -c user.email=compose@example.com commit --allow-empty --message "Take examples/repository"
    working_dir: /examples
    volumes:
      - ./examples/repository:/examples:ro
      - git:/git

  worker:
    <<: *ztpflow
    command: [worker]
    deploy: {replicas: 2}
    # Each replica has Git mirrors of its own.
    tmpfs: ["/data:uid=65532"]
    volumes:
      - git:/git:ro
      - sandbox:/sandbox:ro
      - ./examples/reference:/reference:ro
    depends_on:
      temporal-namespace: {condition: service_completed_successfully}
      commit: {condition: service_completed_successfully}
      sandbox: {condition: service_started}

  api:
    <<: *ztpflow
    # The port is published on loopback only.
    command: [api, --listen=:8080, --allow-plain-http, --token-file=/etc/ztpflow/tokens]
    configs:
      - {source: tokens, target: /etc/ztpflow/tokens}
    ports:
      - 127.0.0.1:8080:8080
    depends_on:
      temporal-namespace: {condition: service_completed_successfully}

configs:
  temporal:
    content: "frontend.namespaceRPS.visibility: [{value: 100}]"
  tokens:
    content: compose deprovision not-a-real-token-for-compose

volumes:
  git:
  postgresql:
  sandbox:
