# Reads its secrets from .env and has no defaults for them: see docs/operations.md.
# For MySQL in place of PostgreSQL, set DATABASE=mysql there.
name: costledger

x-costledger: &costledger
  build: .
  restart: unless-stopped
  env_file:
    - path: .env
      required: false
  environment:
    DATABASE_URL: ${DATABASE:-postgres}://costledger:${DATABASE_PASSWORD:?set it in .env}@database/costledger
    REDIS_URL: redis://:${REDIS_PASSWORD:?set it in .env}@redis/0
    SECRET_KEY: ${SECRET_KEY:?set it in .env}
    COSTLEDGER_ENCRYPTION_KEY: ${COSTLEDGER_ENCRYPTION_KEY:?set it in .env}
    COSTLEDGER_SIGNING_KEY: ${COSTLEDGER_SIGNING_KEY:?set it in .env}
  depends_on:
    migrate:
      condition: service_completed_successfully
    redis:
      condition: service_healthy
  # Results that wait out an outage of the database must outlive their container.
  volumes: [data:/data]
  # Longer than the call deadline, so that calls in flight are recorded.
  stop_grace_period: 11m

services:
  migrate:
    <<: *costledger
    command: [costledger, migrate]
    restart: "no"
    depends_on:
      database:
        condition: service_healthy

  web:
    <<: *costledger
    command: [costledger, serve, --host, 0.0.0.0, --port, "8000", --workers, "2"]
    ports: ["127.0.0.1:${PORT:-8000}:8000"]
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8000/readyz')"]
      interval: 10s

  worker:
    <<: *costledger
    command: [celery, -A, costledger, worker]
    healthcheck:
      test: [CMD-SHELL, celery -A costledger inspect ping --destination celery@$$(hostname)]
      interval: 60s
      timeout: 20s

  beat:
    <<: *costledger
    command: [celery, -A, costledger, beat]

  database:
    extends:
      file: deploy/databases.yml
      service: ${DATABASE:-postgres}

  redis:
    image: redis:7
    restart: unless-stopped
    command: [redis-server, --appendonly, "yes", --requirepass, "${REDIS_PASSWORD:?set it in .env}"]
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD:?set it in .env}
    volumes: [redis:/data]
    healthcheck:
      test: [CMD-SHELL, redis-cli ping | grep PONG]
      interval: 5s

volumes:
  data:
  postgres:
  mysql:
  redis:
