# Two replicas and PostgreSQL. docs/operations.md has the commands, and the variables that they need.
name: plantail

x-replica: &replica
  build: ..
  environment:
    PLANTAIL_CONFIG: /etc/plantail.toml
    PLANTAIL_STORE: postgres://plantail:${POSTGRES_PASSWORD:?}@postgres/plantail?sslmode=disable
    # Otherwise each replica would make its own.
    PLANTAIL_ADMIN_TOKEN: ${PLANTAIL_ADMIN_TOKEN:?}
    UPSTREAM_KEY: ${UPSTREAM_KEY:?}
  configs:
    - source: plantail
      target: /etc/plantail.toml
  depends_on:
    postgres:
      condition: service_healthy
  restart: unless-stopped
  # As long as limits.shutdown_time, so that replies under way can finish.
  stop_grace_period: 10m
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

services:
  # On loopback, since these speak plain HTTP. Put your load balancer in front; it needs no sticky routing.
  plantail-1:
    <<: *replica
    ports: ["127.0.0.1:8787:8787"]
  plantail-2:
    <<: *replica
    ports: ["127.0.0.1:8788:8787"]

  postgres:
    image: postgres:15
    environment:
      POSTGRES_USER: plantail
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?}
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      # Over TCP, because the server that initialises the database listens only on its socket.
      test: ["CMD", "pg_isready", "--host=127.0.0.1", "--username=plantail"]
      interval: 2s
      start_period: 1m
    restart: unless-stopped

configs:
  plantail:
    content: |
      [[upstreams]]
      url = "${UPSTREAM_URL:?the base URL of the provider that UPSTREAM_KEY is for}"
      key_env = "UPSTREAM_KEY"

volumes:
  postgres:
