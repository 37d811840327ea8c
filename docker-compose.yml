# `docker compose up -d` starts Postgres with pgvector, migrates it, and serves it on port 8000. Then:
#   docker compose exec serve askonce keys create --tenant acme
#   export ASKONCE_DATABASE_URL=postgresql://askonce:askonce@127.0.0.1:5432/askonce
# Set ASKONCE_PORT for another port, and ASKONCE_PASSWORD before the first start on a shared host.
# The server takes OPENAI_API_KEY and ANTHROPIC_API_KEY, and its port is ASKONCE_LISTEN_PORT.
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
    command: [db, upgrade]
    environment: &database
      ASKONCE_DATABASE_URL: postgresql://askonce@postgres/askonce
      PGPASSWORD: ${ASKONCE_PASSWORD:-askonce} # apart from the URL, so that it needs no escaping
    depends_on:
      postgres:
        condition: service_healthy
    restart: "no"

  serve:
    build: .
    environment:
      <<: *database
      ASKONCE_OPENAI_URL: ${ASKONCE_OPENAI_URL:-https://api.openai.com/v1}
      ASKONCE_ANTHROPIC_URL: ${ASKONCE_ANTHROPIC_URL:-https://api.anthropic.com}
      OPENAI_API_KEY: ${OPENAI_API_KEY:-}
      ANTHROPIC_API_KEY: ${ANTHROPIC_API_KEY:-}
    ports:
      - "127.0.0.1:${ASKONCE_LISTEN_PORT:-8000}:8000"
    depends_on:
      migrate:
        condition: service_completed_successfully
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8000/ready')"]
      interval: 10s
      start_period: 60s
    stop_grace_period: 135s # streams get two minutes to finish
    restart: unless-stopped

volumes:
  data:
