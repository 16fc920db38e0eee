# One daemon, gateway replicas behind a load balancer, and Valkey for what they share.
# See docs/operations.md. It needs REDAN_TOKEN and REDAN_CLUSTER_KEY in the environment.
#   docker compose -f docker/compose.yaml up -d
#   docker stack deploy -c docker/compose.yaml redan
version: "3.8"

x-redan: &redan
  image: ${REDAN_IMAGE:-redan}
  entrypoint: [redan]
  user: "65534:65534"
  read_only: true
  cap_drop: [ALL]
  restart: unless-stopped
  # Requests in flight get ten seconds, and their incidents must then be written.
  stop_grace_period: 20s
  environment:
    REDAN_HOME: /var/lib/redan
    REDAN_REDIS: redis://valkey:6379
    # No hyphen in these messages: Swarm would take what follows it for the value.
    REDAN_TOKEN: ${REDAN_TOKEN:?clients must send it}
    REDAN_CLUSTER_KEY: ${REDAN_CLUSTER_KEY:?it seals what lies in Valkey}

services:
  daemon:
    <<: *redan
    command: [daemon, --listen, "0.0.0.0:7878"]
    volumes:
      - home:/var/lib/redan
      - ${REDAN_CONFIG:-./config}:/var/lib/redan/config:ro
    deploy:
      replicas: 1
      endpoint_mode: dnsrr
      # Its home and settings are local, so it must come back on the same node.
      placement: &this-node
        constraints: ["${REDAN_NODE:-node.role == manager}"]

  gateway:
    <<: *redan
    command: [replica, --listen, "0.0.0.0:7878"]
    # Each replica has a home of its own, with which it guards on while Valkey is down.
    volumes: [/var/lib/redan]
    deploy:
      replicas: ${REDAN_REPLICAS:-3}
      endpoint_mode: dnsrr

  valkey:
    image: ${VALKEY_IMAGE:-valkey/valkey:8-alpine}
    # Nothing here needs to outlast a restart: the daemon publishes its pipeline again, and replicas their incidents.
    command: [redis-server, --save, "", --protected-mode, "no", --maxmemory, 512mb, --maxmemory-policy, volatile-lru]
    user: "65534:65534"
    read_only: true
    cap_drop: [ALL]
    restart: unless-stopped
    deploy:
      # Without a virtual address, Swarm needs no IPVS in the kernel to connect the services.
      endpoint_mode: dnsrr

  balancer:
    image: ${NGINX_IMAGE:-nginx:1.28-alpine}
    entrypoint: [nginx, -e, stderr, -c, /etc/balancer.conf]
    user: "65534:65534"
    read_only: true
    cap_drop: [ALL]
    restart: unless-stopped
    ports: ["${REDAN_PUBLISH:-127.0.0.1:7878}:7878"]
    volumes:
      - ./balancer.conf:/etc/balancer.conf:ro
      - {type: tmpfs, target: /tmp}
    deploy:
      placement: *this-node

volumes:
  home:
