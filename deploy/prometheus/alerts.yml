# docs/alerts.md says what to do for each.
groups:
  - name: databus
    rules:
      - alert: DatabusNoRouter
        expr: absent(databus_revision)
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: No router is running

      - alert: DatabusServerDown
        expr: up{job=~"databus.*"} == 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} cannot be scraped"

      - alert: DatabusSourceUnreadable
        expr: min by (source) (databus_source_up) == 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "Source {{ $labels.source }} cannot be read"

      - alert: DatabusPartitionsUnowned
        expr: max by (source) (databus_partitions) - sum by (source) (databus_partitions_owned) > 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "{{ $value }} partitions of source {{ $labels.source }} have no router"

      - alert: DatabusFallingBehind
        expr: max by (source) (databus_live_lag_seconds) > 120
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "Routers are over two minutes behind on source {{ $labels.source }}"

      - alert: DatabusRulesHeld
        expr: max by (source, destination) (databus_lanes{state=~"held|broken"}) > 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "Rules from {{ $labels.source }} to {{ $labels.destination }} are held"

      - alert: DatabusRetentionNear
        expr: max by (source) (databus_retention_used_ratio) > 0.75
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "Retention is about to overtake a rule of source {{ $labels.source }}"

      # A router can lose events as it starts, so a count that is new counts too.
      - alert: DatabusEventsLost
        expr: |
          count by (source) (
            increase(databus_offsets_lost_total[1h]) > 0
            or (databus_offsets_lost_total > 0 unless databus_offsets_lost_total offset 1h)
          )
        labels: { severity: critical }
        annotations:
          summary: "Kafka deleted events of source {{ $labels.source }} before they were routed"

      - alert: DatabusManyDeadLetters
        expr: |
          sum by (team, rule) (rate(databus_rule_dead_lettered_total[5m]))
            / sum by (team, rule) (rate(databus_rule_matched_total[5m])) > 0.05
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "Over 5% of the events of {{ $labels.team }}/{{ $labels.rule }} become dead letters"

      - alert: DatabusManyUndecodable
        expr: |
          sum by (source) (rate(databus_events_undecodable_total[5m]))
            / sum by (source) (rate(databus_events_read_total[5m])) > 0.01
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "Over 1% of the events of source {{ $labels.source }} cannot be decoded"

      - alert: DatabusDatabaseUnreachable
        expr: databus_database_up == 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} cannot reach the database"

      - alert: DatabusRevisionStuck
        expr: databus_revision < scalar(max(databus_revision)) and changes(databus_revision[5m]) == 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} runs an older revision than other routers"

      - alert: DatabusKeepsRebuilding
        expr: sum by (instance, part) (increase(databus_rebuilds_total{part!="producer"}[15m])) > 3
        labels: { severity: warning }
        annotations:
          summary: "A {{ $labels.part }} of {{ $labels.instance }} keeps failing"

      - alert: DatabusNotificationsFailing
        expr: sum(rate(databus_notifications_total{outcome="failed"}[5m])) > 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: A team's webhook takes no notifications
