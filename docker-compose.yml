# A production site. docs/production.md says what to put in .env.
name: runsconsole

x-console: &console
  build: .
  init: true
  restart: unless-stopped
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  # Further settings and credentials.
  env_file:
    - path: .env
      required: false
  environment:
    RUNSCONSOLE_PRODUCTION: "1"
    RUNSCONSOLE_SECRET_KEY: ${RUNSCONSOLE_SECRET_KEY:?set it in .env}
    RUNSCONSOLE_URL: ${RUNSCONSOLE_URL:?set it in .env}
    RUNSCONSOLE_WORKFLOWS: ${RUNSCONSOLE_WORKFLOWS:-}
    RUNSCONSOLE_HOME: /data
    RUNSCONSOLE_SHUTDOWN_SECONDS: ${RUNSCONSOLE_SHUTDOWN_SECONDS:-60}
    DATABASE_URL: ${DATABASE_URL:-postgres://runsconsole:${POSTGRES_PASSWORD}@postgres:5432/runsconsole}
    REDIS_URL: ${REDIS_URL:-redis://redis:6379/0}
  # 15 seconds more than RUNSCONSOLE_SHUTDOWN_SECONDS, so that a call under way can return.
  stop_grace_period: ${RUNSCONSOLE_SHUTDOWN_SECONDS:-60}s15s
  working_dir: /workflows
  volumes:
    # Workers need not share it. Those that do learn of each other's death at once.
    - data:/data
    - backups:/backups
    - ./workflows:/workflows:ro
  depends_on:
    migrate: {condition: service_completed_successfully}
    redis: {condition: service_healthy}

x-checks: &checks
  interval: 30s
  timeout: 20s
  retries: 3
  start_period: 30s

services:
  migrate:
    <<: *console
    command: [runsconsole, migrate, --no-input]
    restart: "no"
    depends_on:
      postgres: {condition: service_healthy}
    healthcheck:
      <<: *checks
      test: [CMD, runsconsole, migrate, --check]

  web:
    <<: *console
    command: [runsconsole, web, --host, 0.0.0.0, --port, "8000"]
    # For your proxy alone: the console believes its X-Forwarded headers.
    ports: ["127.0.0.1:8000:8000"]
    healthcheck:
      <<: *checks
      test: [CMD, runsconsole, health, web, --port, "8000"]

  worker:
    <<: *console
    command: [runsconsole, worker]
    deploy:
      replicas: 2
    healthcheck:
      <<: *checks
      test: [CMD, runsconsole, health, worker]

  postgres:
    image: postgres:17
    user: postgres
    restart: unless-stopped
    command: [postgres, -c, max_connections=200]
    environment:
      POSTGRES_USER: runsconsole
      POSTGRES_DB: runsconsole
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in .env}
    shm_size: 256mb
    stop_grace_period: 60s
    volumes:
      - postgres:/var/lib/postgresql/data
    healthcheck:
      <<: *checks
      interval: 5s
      # Over TCP: while it sets itself up, the server answers on its socket alone.
      test: [CMD, pg_isready, -h, 127.0.0.1, -p, "5432", -U, runsconsole]

  redis:
    image: redis:7
    user: redis
    restart: unless-stopped
    # It only wakes the workers, so it keeps nothing.
    command: [redis-server, --save, "", --appendonly, "no"]
    healthcheck:
      <<: *checks
      interval: 5s
      test: [CMD, redis-cli, -p, "6379", ping]

volumes:
  data:
  backups:
  postgres:
