# A Citus coordinator and two workers on one machine, to try sekali on: see docs/scaling.md.
# This file has never been run. The tests ran on Citus built from source, without Docker.
#
#   export POSTGRES_PASSWORD=$(openssl rand -hex 16)
#   docker compose run --rm join
#   export DATABASE_URL="postgres://postgres:$POSTGRES_PASSWORD@127.0.0.1:5432/postgres"
#   sekali migrate --distribute
x-node: &node
  image: citusdata/citus:13.2.0
  environment:
    POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set POSTGRES_PASSWORD}
    PGPASSWORD: ${POSTGRES_PASSWORD} # For the nodes' connections to each other.
    PGUSER: postgres
  command:
    - postgres
    - --wal_level=logical # Shards then move while they take writes.
    - --citus.recover_2pc_interval=5s
    - --citus.enable_statistics_collection=off
    - --max_connections=300
  healthcheck:
    # The image's first start listens only on a socket, until the extension is created.
    test: [CMD, pg_isready, --host=127.0.0.1]
    interval: 2s
    retries: 60
  restart: unless-stopped

services:
  coordinator:
    <<: *node
    ports: ["127.0.0.1:5432:5432"]
    volumes: ["coordinator:/var/lib/postgresql/data"]
  worker1:
    <<: *node
    volumes: ["worker1:/var/lib/postgresql/data"]
  worker2:
    <<: *node
    volumes: ["worker2:/var/lib/postgresql/data"]

  # Introduces the workers to the coordinator. It is safe to run again.
  join:
    <<: *node
    depends_on:
      coordinator: {condition: service_healthy}
      worker1: {condition: service_healthy}
      worker2: {condition: service_healthy}
    command:
      - psql
      - --host=coordinator
      - --set=ON_ERROR_STOP=1
      - --command=SELECT citus_set_coordinator_host('coordinator', 5432)
      - --command=SELECT citus_add_node('worker1', 5432)
      - --command=SELECT citus_add_node('worker2', 5432)
    healthcheck: {disable: true}
    restart: "no"

volumes:
  coordinator:
  worker1:
  worker2:
