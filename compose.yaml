# The server with PostgreSQL and an MQTT broker. docs/deploying.md says what to put in .env.
name: gsmloc

services:
  gsmloc:
    build: .
    command: serve ${SITES:-office} --host 0.0.0.0 --workers ${WORKERS:-1} --keep ${KEEP:-30}
    environment:
      GSMLOC_TOKEN: ${GSMLOC_TOKEN:?set it in .env}
      GSMLOC_STORE: postgresql://gsmloc:${POSTGRES_PASSWORD:?set it in .env}@postgres/gsmloc
      GSMLOC_MQTT: mqtt://gsmloc:${MQTT_PASSWORD:?set it in .env}@mosquitto
    working_dir: /sites
    volumes: ["${SITES_FOLDER:-./sites}:/sites:ro"]
    ports: ["8003:8003"]
    depends_on:
      postgres: { condition: service_healthy }
      mosquitto: { condition: service_started }
    stop_grace_period: 30s
    restart: unless-stopped

  postgres:
    image: postgres:15
    environment:
      POSTGRES_USER: gsmloc
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD}
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      test: pg_isready --host 127.0.0.1 --username gsmloc
      interval: 5s
      start_period: 1m
    restart: unless-stopped

  mosquitto:
    image: eclipse-mosquitto:2.0
    user: mosquitto
    working_dir: /mosquitto/data
    environment:
      MQTT_PASSWORD: ${MQTT_PASSWORD}
    command:
      - sh
      - -ec
      - |
        umask 077
        echo "gsmloc:$$MQTT_PASSWORD" > passwords
        mosquitto_passwd -U passwords
        printf '%s\n' "listener 1883" "password_file passwords" "persistence true" > mosquitto.conf
        exec mosquitto -c mosquitto.conf
    volumes: ["mosquitto:/mosquitto/data"]
    ports: ["1883:1883"]
    restart: unless-stopped

volumes:
  postgres:
  mosquitto:
