# titerwatch, InfluxDB and Grafana on one Linux host, all on loopback; see docs/how-to/operations.md.
x-service: &service
  restart: unless-stopped
  security_opt: ["no-new-privileges:true"]
  logging:
    driver: local

services:
  titerwatch:
    <<: *service
    image: titerwatch
    build:
      context: ..
      dockerfile: deploy/Dockerfile
    # The host's network keeps the console on the host's loopback, and the host name in its certificate fixed.
    network_mode: host
    init: true
    read_only: true
    cap_drop: [ALL]
    stop_grace_period: 90s
    environment:
      INFLUX_PASSWORD: ${INFLUX_TITERWATCH_PASSWORD:?set it in .env}
    volumes:
      - ./plant.toml:/etc/titerwatch/plant.toml:ro
      - titerwatch:/var/lib/titerwatch
      - kernel-cache:/var/cache/titerwatch
    tmpfs: [/tmp]
    depends_on: [influxdb]

  influxdb:
    <<: *service
    image: influxdb:1.11
    ports: ["127.0.0.1:8086:8086"]
    environment:
      INFLUXDB_DB: plant
      INFLUXDB_HTTP_AUTH_ENABLED: "true"
      INFLUXDB_HTTP_LOG_ENABLED: "false"
      INFLUXDB_DATA_QUERY_LOG_ENABLED: "false"
      INFLUXDB_REPORTING_DISABLED: "true"
      INFLUXDB_ADMIN_USER: admin
      INFLUXDB_ADMIN_PASSWORD: ${INFLUX_ADMIN_PASSWORD:?set it in .env}
      INFLUXDB_USER: titerwatch
      INFLUXDB_USER_PASSWORD: ${INFLUX_TITERWATCH_PASSWORD:?set it in .env}
      INFLUXDB_READ_USER: grafana
      INFLUXDB_READ_USER_PASSWORD: ${INFLUX_GRAFANA_PASSWORD:?set it in .env}
    volumes:
      - influxdb:/var/lib/influxdb

  grafana:
    <<: *service
    image: grafana/grafana:11.6.0
    ports: ["127.0.0.1:3000:3000"]
    cap_drop: [ALL]
    environment:
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_ADMIN_PASSWORD:?set it in .env}
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_ANALYTICS_CHECK_FOR_UPDATES: "false"
      GF_ANALYTICS_CHECK_FOR_PLUGIN_UPDATES: "false"
      GF_NEWS_NEWS_FEED_ENABLED: "false"
      INFLUX_PASSWORD: ${INFLUX_GRAFANA_PASSWORD:?set it in .env}
    volumes:
      - ./grafana/datasource.yaml:/etc/grafana/provisioning/datasources/titerwatch.yaml:ro
      - ./grafana/dashboards.yaml:/etc/grafana/provisioning/dashboards/titerwatch.yaml:ro
      - ./grafana/dashboard.json:/etc/grafana/dashboards/titerwatch.json:ro
      - grafana:/var/lib/grafana
    depends_on: [influxdb]

volumes:
  titerwatch:
  kernel-cache:
  influxdb:
  grafana:
