# One broker, a labeler and scorers, for trying Kafka mode. docs/kafka.md explains it.
name: streamnb

x-environment: &environment
  STREAMNB_KAFKA: kafka:19092
  STREAMNB_HTTP: 0.0.0.0:8700
  # Neighbours may read /metrics. All else needs STREAMNB_TOKEN or, without one, the token in /data/token.
  STREAMNB_PUBLIC_METRICS: "true"
  STREAMNB_TOKEN:
  STREAMNB_TOKEN_FILE: /data/token

x-streamnb: &streamnb
  build: .
  restart: unless-stopped
  stop_grace_period: 30s
  depends_on:
    kafka:
      condition: service_healthy
  healthcheck:
    test: [CMD, python, -c, "import urllib.request as u; u.urlopen('http://127.0.0.1:8700/readyz', timeout=3)"]
    interval: 5s
    timeout: 5s
    start_period: 2m

services:
  kafka:
    image: apache/kafka:4.3.1
    restart: unless-stopped
    ports:
      - 127.0.0.1:9092:9092
    volumes:
      - kafka:/var/lib/kafka/data
    # Any KAFKA_* variable replaces the image's whole default configuration.
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_LISTENERS: INSIDE://:19092,HOST://:9092,CONTROLLER://localhost:9093
      KAFKA_ADVERTISED_LISTENERS: INSIDE://kafka:19092,HOST://127.0.0.1:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: INSIDE:PLAINTEXT,HOST:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_INTER_BROKER_LISTENER_NAME: INSIDE
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: 0
    healthcheck:
      test: [CMD, /opt/kafka/bin/kafka-topics.sh, --bootstrap-server, "kafka:19092", --list]
      interval: 10s
      timeout: 20s
      start_period: 1m

  labeler:
    <<: *streamnb
    command: [serve, --role, labeler, --autopilot]
    environment:
      <<: *environment
      STREAMNB_ALLOW_HOST: labeler
    ports:
      - 127.0.0.1:8700:8700
    volumes:
      - labeler:/data

  scorer:
    <<: *streamnb
    command: [serve, --role, scorer, --autopilot]
    environment:
      <<: *environment
      STREAMNB_ALLOW_HOST: scorer
    volumes:
      # Without a name, so that each container of `--scale scorer=N` gets a volume of its own.
      - /data

volumes:
  kafka:
  labeler:
