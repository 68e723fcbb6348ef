# Not run by us. Set EVALBOOK_SECRET_KEY and POSTGRES_PASSWORD (letters and digits), then: docker compose up
# The first account's link is in the log of `web`.
x-evalbook: &evalbook
  build: {context: .., dockerfile: deploy/Dockerfile}
  init: true
  restart: unless-stopped
  stop_grace_period: 30s
  depends_on:
    database: {condition: service_healthy}
    queue: {condition: service_started}
  environment:
    EVALBOOK_DATABASE_URL: postgresql://evalbook:${POSTGRES_PASSWORD:?}@database/evalbook
    EVALBOOK_REDIS_URL: redis://queue
    EVALBOOK_SECRET_KEY: ${EVALBOOK_SECRET_KEY:?}

services:
  web:
    <<: *evalbook
    command: [web, --host, 0.0.0.0]
    ports: ["127.0.0.1:8000:8000"]
  worker:
    <<: *evalbook
    command: [worker]
  database:
    image: postgres:17
    restart: unless-stopped
    environment: {POSTGRES_USER: evalbook, POSTGRES_PASSWORD: "${POSTGRES_PASSWORD:?}"}
    volumes: ["database:/var/lib/postgresql/data"]
    healthcheck: {test: [CMD, pg_isready, -h, 127.0.0.1, -U, evalbook], interval: 2s, retries: 30}
  queue:
    image: valkey/valkey:8
    restart: unless-stopped
    command: [valkey-server, --save, ""]

volumes:
  database:
