# Three nodes, each a broker and a controller:
#
#   docker compose -f deploy/compose.yaml up --build --wait
#
# Clients on this machine use 127.0.0.1:9092, 9093 and 9094. Those in containers on this network use
# klamm-1:19092 and so on. No listener has TLS or a login, so ports are published on loopback only.
name: klamm

x-node: &node
  build: ..
  command: [serve, --log-format, json]
  restart: unless-stopped
  # A node hands over its partitions and syncs its logs before it ends.
  stop_grace_period: 1m

x-settings: &settings
  KAFKA_PROCESS_ROLES: broker,controller
  KAFKA_LISTENERS: HOST://:9092,INTERNAL://:19092,CONTROLLER://:19093
  KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: HOST:PLAINTEXT,INTERNAL:PLAINTEXT,CONTROLLER:PLAINTEXT
  KAFKA_INTER_BROKER_LISTENER_NAME: INTERNAL
  KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
  KAFKA_CONTROLLER_QUORUM_VOTERS: 1@klamm-1:19093,2@klamm-2:19093,3@klamm-3:19093
  KAFKA_DEFAULT_REPLICATION_FACTOR: "3"
  KAFKA_MIN_INSYNC_REPLICAS: "2"

services:
  klamm-1:
    <<: *node
    environment:
      <<: *settings
      KAFKA_NODE_ID: "1"
      KAFKA_ADVERTISED_LISTENERS: HOST://127.0.0.1:9092,INTERNAL://klamm-1:19092
    ports: ["127.0.0.1:9092:9092"]
    volumes: ["data-1:/var/lib/klamm"]

  klamm-2:
    <<: *node
    environment:
      <<: *settings
      KAFKA_NODE_ID: "2"
      KAFKA_ADVERTISED_LISTENERS: HOST://127.0.0.1:9093,INTERNAL://klamm-2:19092
    ports: ["127.0.0.1:9093:9092"]
    volumes: ["data-2:/var/lib/klamm"]

  klamm-3:
    <<: *node
    environment:
      <<: *settings
      KAFKA_NODE_ID: "3"
      KAFKA_ADVERTISED_LISTENERS: HOST://127.0.0.1:9094,INTERNAL://klamm-3:19092
    ports: ["127.0.0.1:9094:9092"]
    volumes: ["data-3:/var/lib/klamm"]

volumes:
  data-1:
  data-2:
  data-3:
