# Databus with Kafka, PostgreSQL, Prometheus and Grafana, on one machine. docs/deploying.md has the steps.
name: databus

x-databus: &databus
  build:
    context: ..
    dockerfile: deploy/Dockerfile
  environment:
    DATABUS_DATABASE: postgres://databus@postgres/databus
    PGPASSWORD: ${POSTGRES_PASSWORD:?set it in deploy/.env}
    DATABUS_ADMIN_TOKEN: ${DATABUS_ADMIN_TOKEN:?set it in deploy/.env}
    DATABUS_METRICS_TOKEN: ${DATABUS_METRICS_TOKEN:?set it in deploy/.env}
  depends_on:
    postgres: { condition: service_healthy }
  restart: unless-stopped
  stop_grace_period: 60s

services:
  api:
    <<: *databus
    command: [api]
    ports: ["127.0.0.1:7070:7070"]

  router:
    <<: *databus
    command: [router]
    deploy: { replicas: 2 }

  kafka:
    image: apache/kafka:4.0.0
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: INSIDE://:19092,HOST://:9092,CONTROLLER://:9093
      KAFKA_ADVERTISED_LISTENERS: INSIDE://kafka:19092,HOST://127.0.0.1:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: INSIDE:PLAINTEXT,HOST:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_INTER_BROKER_LISTENER_NAME: INSIDE
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
      KAFKA_NUM_PARTITIONS: 4
      KAFKA_LOG_DIRS: /var/lib/kafka/data
    ports: ["127.0.0.1:9092:9092"]
    volumes: ["kafka:/var/lib/kafka/data"]
    restart: unless-stopped

  postgres:
    image: postgres:17
    environment:
      POSTGRES_USER: databus
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in deploy/.env}
    healthcheck:
      test: [CMD, pg_isready, --host=127.0.0.1, --username=databus]
      interval: 2s
      retries: 30
    volumes: ["postgres:/var/lib/postgresql/data"]
    restart: unless-stopped

  prometheus:
    image: prom/prometheus:v3.5.0
    ports: ["127.0.0.1:9090:9090"]
    secrets: [metrics-token]
    volumes:
      - ./prometheus/prometheus.yml:/etc/prometheus/prometheus.yml:ro
      - ./prometheus/alerts.yml:/etc/prometheus/alerts.yml:ro
      - prometheus:/prometheus
    restart: unless-stopped

  grafana:
    image: grafana/grafana:12.1.0
    environment:
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_PASSWORD:?set it in deploy/.env}
    ports: ["127.0.0.1:3000:3000"]
    volumes:
      - ./grafana/datasource.yml:/etc/grafana/provisioning/datasources/databus.yml:ro
      - ./grafana/provider.yml:/etc/grafana/provisioning/dashboards/databus.yml:ro
      - ./grafana/dashboard.json:/etc/databus/dashboards/databus.json:ro
    restart: unless-stopped

secrets:
  metrics-token: { environment: DATABUS_METRICS_TOKEN }

volumes:
  kafka:
  postgres:
  prometheus:
