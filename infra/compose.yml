# A team's server on one machine. docs/team.md has the steps.
name: steelyard

x-steelyard: &steelyard
  build:
    context: ..
    dockerfile: infra/Dockerfile
  init: true
  restart: unless-stopped
  stop_grace_period: 30s
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  networks: [default, store]
  env_file:
    - path: ../.env # the model, its key, GITHUB_TOKEN
      required: false
  environment:
    STEELYARD_REDIS_URL: redis://redis:6379/0
  depends_on:
    redis:
      condition: service_healthy

services:
  api:
    <<: *steelyard
    # Tokens must not cross a network in the clear: put a proxy with TLS in front of this port.
    ports: ["127.0.0.1:8000:8000"]
    healthcheck:
      test:
        - CMD
        - python
        - -c
        - import urllib.request; urllib.request.urlopen("http://127.0.0.1:8000/api/v1/health")
      interval: 15s

  worker:
    <<: *steelyard
    command: [steelyard-worker]
    deploy:
      replicas: 2

  redis:
    image: redis:8-alpine
    command: [--appendonly, "yes", --appendfsync, always, --maxmemory-policy, noeviction]
    restart: unless-stopped
    networks: [store]
    volumes: ["store:/data"]
    healthcheck:
      test: [CMD-SHELL, redis-cli ping | grep -q PONG]
      interval: 2s
      start_period: 60s

networks:
  store:
    internal: true

volumes:
  store:
