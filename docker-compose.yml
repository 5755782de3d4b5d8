# Moorage on the example cluster, or on the one that MOORAGE_KUBECONFIG names. See docs/deployment.md.
name: moorage

x-confined: &confined
  read_only: true
  cap_drop: [ALL]
  security_opt: [no-new-privileges:true]

x-environment: &environment
  MOORAGE_PORT: 8713  # In every container, so that one health check serves all.
  MOORAGE_REDIS_URL: redis://redis:6379
  MOORAGE_LOG_LEVEL: ${MOORAGE_LOG_LEVEL:-info}
  MOORAGE_CONFIG: ${MOORAGE_CONFIG:+/etc/moorage/config.yaml}

x-config: &config ${MOORAGE_CONFIG:-/dev/null}:/etc/moorage/config.yaml:ro

x-redis-password: &redis-password redis-password:/run/redis:ro

x-service: &service
  <<: *confined
  image: moorage:compose
  pull_policy: never  # `secret` builds it.
  restart: unless-stopped
  tmpfs: [/tmp]
  environment: *environment
  # The password reaches each service as a variable, since any user can read a command line.
  entrypoint:
    - sh
    - -ec
    - MOORAGE_REDIS_PASSWORD=$$(cat /run/redis/password) exec moorage "$$@"
    - sh
  volumes: [*config, *redis-password]
  depends_on:
    redis: {condition: service_healthy}
    secret: {condition: service_completed_successfully}
  healthcheck:
    test:
      - CMD
      - python
      - -Ic
      - |
        import http.client, sys
        service = http.client.HTTPConnection("127.0.0.1", 8713)
        service.request("GET", "/readyz")
        answer = service.getresponse()
        sys.exit(None if answer.status == 200 else answer.read().decode())
    interval: 5s
    timeout: 5s
    start_period: 2m

x-with-secret: &with-secret
  <<: *service
  environment:
    <<: *environment
    MOORAGE_SECRET_FILE: /var/lib/moorage/secret
  volumes: [*config, *redis-password, "secret:/var/lib/moorage:ro"]

x-with-cluster: &with-cluster
  <<: *service
  environment:
    <<: *environment
    MOORAGE_KUBECONFIG: ${MOORAGE_KUBECONFIG:+/etc/moorage/kubeconfig}
  volumes:
    - *config
    - *redis-password
    - ./examples:/examples:ro
    - type: bind
      source: ${MOORAGE_KUBECONFIG:-/dev/null}
      target: /etc/moorage/kubeconfig
      read_only: true
      bind: {create_host_path: false}

x-redis: &redis
  <<: *confined
  image: ${MOORAGE_REDIS_IMAGE:-redis:8-alpine}
  user: "65532:65532"
  volumes: [*redis-password]

x-once: &once
  <<: *confined
  image: moorage:compose
  network_mode: none
  entrypoint: [sh, -ec]
  working_dir: /var/lib/moorage

services:
  gateway:
    <<: *with-secret
    entrypoint: [moorage]  # It does not use Redis.
    volumes: [*config, "secret:/var/lib/moorage:ro"]
    command:
      - gateway
      - --filter-url=dns+http://filter:8713
      - --prioritize-url=dns+http://prioritize:8713
      - --queue-policy-url=dns+http://queue-policy:8713
    ports: ["127.0.0.1:${MOORAGE_GATEWAY_PORT:-8713}:8713"]

  filter:
    <<: *with-secret
    command: [filter]

  prioritize:
    <<: *with-secret
    command: [prioritize]

  queue-policy:
    <<: *with-secret
    command: [queue-policy]

  watcher:
    <<: *with-cluster
    entrypoint: [sh, -ec]
    command:
      - |
        [ "$$MOORAGE_KUBECONFIG" ] || set -- --cluster=/examples/cluster.yaml
        MOORAGE_REDIS_PASSWORD=$$(cat /run/redis/password) exec moorage watcher "$$@"

  controller:
    <<: *with-cluster
    command: [controller]
    deploy:
      replicas: 0${MOORAGE_KUBECONFIG:+1}  # A file cannot be written to.

  console:
    <<: *service
    environment:
      <<: *environment
      MOORAGE_CONSOLE_TOKEN: ${MOORAGE_CONSOLE_TOKEN:-}
    command:
      - console
      - --no-token  # Its port is published on loopback only. A token that is set still applies.
      - --service-url=gateway=http://gateway:8713
      - --service-url=filter=dns+http://filter:8713
      - --service-url=prioritize=dns+http://prioritize:8713
      - --service-url=queue-policy=dns+http://queue-policy:8713
      - --service-url=watcher=http://watcher:8713
    ports: ["127.0.0.1:${MOORAGE_CONSOLE_PORT:-8714}:8713"]

  redis:
    <<: *redis
    restart: unless-stopped
    command: [redis-server, /run/redis/redis.conf, --save, ""]
    ports: ["127.0.0.1:${MOORAGE_REDIS_PORT:-6379}:6379"]
    depends_on:
      redis-password: {condition: service_completed_successfully}
    healthcheck:
      test: [CMD, sh, -ec, REDISCLI_AUTH=$$(cat /run/redis/password) redis-cli -e ping]
      interval: 2s
      start_period: 1m

  # redis-cli with the password: `docker compose run --rm redis-cli hkeys moorage:v1:nodes`.
  redis-cli:
    <<: *redis
    profiles: [tools]
    entrypoint:
      - sh
      - -ec
      - REDISCLI_AUTH=$$(cat /run/redis/password) exec redis-cli -h redis "$$@"
      - sh

  # Makes up the secret that the gateway and the workers share, once, and exits.
  secret:
    <<: *once
    build:
      context: .
      args:
        PYTHON_IMAGE: ${MOORAGE_PYTHON_IMAGE:-python:3.12-slim}
    command:
      - '[ -s secret ] || python -c "import secrets; print(secrets.token_urlsafe())" > secret'
    volumes: ["secret:/var/lib/moorage"]

  # Makes up Redis's password, once, and exits. `url` is for programs on the machine itself.
  redis-password:
    <<: *once
    pull_policy: never
    command:
      - |
        umask 077
        [ -s password ] || python -c "import secrets; print(secrets.token_hex())" > password
        echo "requirepass $$(cat password)" > redis.conf
        echo "redis://default:$$(cat password)@127.0.0.1:${MOORAGE_REDIS_PORT:-6379}" > url
    volumes: ["redis-password:/var/lib/moorage"]

volumes:
  secret:
  redis-password:
