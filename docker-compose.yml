# `docker compose up -d` starts Postgres with pgvector and migrates it. Then:
#   export ASKONCE_DATABASE_URL=postgresql://askonce:askonce@127.0.0.1:5432/askonce
# Set ASKONCE_PORT for another port, and ASKONCE_PASSWORD before the first start on a shared host.
name: askonce

services:
  postgres:
    image: pgvector/pgvector:0.8.6-pg18-trixie
    environment:
      POSTGRES_USER: askonce
      POSTGRES_PASSWORD: ${ASKONCE_PASSWORD:-askonce}
      POSTGRES_DB: askonce
    ports:
      - "127.0.0.1:${ASKONCE_PORT:-5432}:5432"
    volumes:
      - data:/var/lib/postgresql # from Postgres 18 on, not /var/lib/postgresql/data
    shm_size: 256mb
    healthcheck:
      # Over TCP: the temporary server of the first start answers on the Unix socket only.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=askonce]
      interval: 2s
      timeout: 3s
      retries: 30
    restart: unless-stopped

  migrate:
    build: .
    command: [askonce, db, upgrade]
    environment:
      ASKONCE_DATABASE_URL: postgresql://askonce@postgres/askonce
      PGPASSWORD: ${ASKONCE_PASSWORD:-askonce} # apart from the URL, so that it needs no escaping
    depends_on:
      postgres:
        condition: service_healthy
    restart: "no"

volumes:
  data:
