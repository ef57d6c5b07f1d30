# docker-compose.yml takes one of these as its `database` service.
services:
  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: costledger
      POSTGRES_PASSWORD: ${DATABASE_PASSWORD:?set it in .env}
    volumes: [postgres:/var/lib/postgresql/data]
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, costledger]
      interval: 5s
      start_period: 60s

  mysql:
    image: mysql:8.4
    restart: unless-stopped
    environment:
      MYSQL_DATABASE: costledger
      MYSQL_USER: costledger
      MYSQL_PASSWORD: ${DATABASE_PASSWORD:?set it in .env}
      MYSQL_RANDOM_ROOT_PASSWORD: "1"
    volumes: [mysql:/var/lib/mysql]
    healthcheck:
      test: [CMD, mysqladmin, ping, --host, 127.0.0.1]
      interval: 5s
      start_period: 120s
