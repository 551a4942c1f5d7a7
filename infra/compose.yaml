# Kafka, MinIO and PostgreSQL for people with Docker, at the addresses that `npm run services` gives them:
#
#   docker compose -f infra/compose.yaml up --wait
#
# The credentials are dummies, so every port is published on loopback only. The broker has only a plain
# listener: the tests of TLS, SASL and other clients need `npm run services`.
name: continuum

services:
  kafka:
    image: apache/kafka:4.4.0
    ports:
      - 127.0.0.1:28710:28710
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@127.0.0.1:9093
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_LISTENERS: HOST://:28710,NETWORK://:9092,CONTROLLER://127.0.0.1:9093
      KAFKA_ADVERTISED_LISTENERS: HOST://127.0.0.1:28710,NETWORK://kafka:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: HOST:PLAINTEXT,NETWORK:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_INTER_BROKER_LISTENER_NAME: NETWORK
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
      KAFKA_LOG_RETENTION_CHECK_INTERVAL_MS: 1000
    healthcheck:
      test: [CMD, /opt/kafka/bin/kafka-broker-api-versions.sh, --bootstrap-server, "kafka:9092"]
      interval: 10s
      timeout: 20s
      retries: 12

  minio:
    image: minio/minio:RELEASE.2025-01-20T14-49-07Z
    command: [server, /data]
    ports:
      - 127.0.0.1:28714:9000
    environment:
      MINIO_ROOT_USER: continuum
      MINIO_ROOT_PASSWORD: dummy-password
      MINIO_UPDATE: "off"
      MINIO_BROWSER: "off"
    healthcheck:
      test: [CMD, mc, ready, local]
      interval: 2s
      retries: 30

  postgres:
    image: postgres:18
    ports:
      - 127.0.0.1:28716:5432
    environment:
      POSTGRES_USER: continuum
      POSTGRES_PASSWORD: dummy-password
      POSTGRES_DB: postgres
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, continuum, --dbname, postgres]
      interval: 2s
      retries: 30
