# For each alert: a time at which it must be quiet, and one at which it must fire. Samples are a minute apart.
rule_files: [alerts.yml]
evaluation_interval: 1m

tests:
  - name: DatabusNoRouter
    interval: 1m
    input_series:
      - series: 'databus_revision{instance="a"}'
        values: 7x5 stale
    alert_rule_test:
      - { alertname: DatabusNoRouter, eval_time: 7m }
      - alertname: DatabusNoRouter
        eval_time: 9m
        exp_alerts:
          - exp_labels: { severity: critical }
            exp_annotations: { summary: "No router is running" }

  - name: DatabusServerDown
    interval: 1m
    input_series:
      - series: 'up{job="databus", instance="a"}'
        values: 1 0 0 1 0x10
      - series: 'up{job="kafka", instance="b"}'
        values: 0x15
    alert_rule_test:
      - { alertname: DatabusServerDown, eval_time: 6m }
      - alertname: DatabusServerDown
        eval_time: 10m
        exp_alerts:
          - exp_labels: { severity: warning, job: databus, instance: a }
            exp_annotations: { summary: "a cannot be scraped" }

  - name: DatabusSourceUnreadable
    interval: 1m
    input_series:
      - series: 'databus_source_up{source="s", instance="a"}'
        values: 1x10
      - series: 'databus_source_up{source="s", instance="b"}'
        values: 1 0 1 0x7
    alert_rule_test:
      - { alertname: DatabusSourceUnreadable, eval_time: 4m }
      - alertname: DatabusSourceUnreadable
        eval_time: 6m
        exp_alerts:
          - exp_labels: { severity: critical, source: s }
            exp_annotations: { summary: "Source s cannot be read" }

  - name: DatabusPartitionsUnowned
    interval: 1m
    input_series:
      - series: 'databus_partitions{source="s", instance="a"}'
        values: 6x10
      - series: 'databus_partitions{source="s", instance="b"}'
        values: 6x10
      - series: 'databus_partitions_owned{source="s", instance="a"}'
        values: 3x10
      - series: 'databus_partitions_owned{source="s", instance="b"}'
        values: 3x4 1x5
    alert_rule_test:
      - { alertname: DatabusPartitionsUnowned, eval_time: 4m }
      - alertname: DatabusPartitionsUnowned
        eval_time: 8m
        exp_alerts:
          - exp_labels: { severity: critical, source: s }
            exp_annotations: { summary: "2 partitions of source s have no router" }

  - name: DatabusFallingBehind
    interval: 1m
    input_series:
      - series: 'databus_live_lag_seconds{source="s"}'
        values: 0+30x20
    alert_rule_test:
      - { alertname: DatabusFallingBehind, eval_time: 12m }
      - alertname: DatabusFallingBehind
        eval_time: 16m
        exp_alerts:
          - exp_labels: { severity: warning, source: s }
            exp_annotations: { summary: "Routers are over two minutes behind on source s" }

  - name: DatabusRulesHeld
    interval: 1m
    input_series:
      - series: 'databus_lanes{source="s", destination="d", state="held"}'
        values: 0x9 2x10
      - series: 'databus_lanes{source="s", destination="e", state="paused"}'
        values: 1x20
    alert_rule_test:
      - { alertname: DatabusRulesHeld, eval_time: 12m }
      - alertname: DatabusRulesHeld
        eval_time: 16m
        exp_alerts:
          - exp_labels: { severity: warning, source: s, destination: d }
            exp_annotations: { summary: "Rules from s to d are held" }

  - name: DatabusRetentionNear
    interval: 1m
    input_series:
      - series: 'databus_retention_used_ratio{source="s"}'
        values: 0+0.1x10
    alert_rule_test:
      - { alertname: DatabusRetentionNear, eval_time: 7m }
      - alertname: DatabusRetentionNear
        eval_time: 10m
        exp_alerts:
          - exp_labels: { severity: critical, source: s }
            exp_annotations: { summary: "Retention is about to overtake a rule of source s" }

  - name: DatabusEventsLost
    interval: 1m
    input_series:
      - series: 'databus_offsets_lost_total{source="s"}'
        values: 9x100 50x10
    alert_rule_test:
      - { alertname: DatabusEventsLost, eval_time: 90m }
      - alertname: DatabusEventsLost
        eval_time: 105m
        exp_alerts:
          - exp_labels: { severity: critical, source: s }
            exp_annotations: { summary: "Kafka deleted events of source s before they were routed" }

  - name: DatabusEventsLost, by a router that has just started
    interval: 1m
    input_series:
      - series: 'databus_offsets_lost_total{source="s"}'
        values: _x10 60x10
    alert_rule_test:
      - { alertname: DatabusEventsLost, eval_time: 5m }
      - alertname: DatabusEventsLost
        eval_time: 12m
        exp_alerts:
          - exp_labels: { severity: critical, source: s }
            exp_annotations: { summary: "Kafka deleted events of source s before they were routed" }

  - name: DatabusManyDeadLetters
    interval: 1m
    input_series:
      - series: 'databus_rule_matched_total{team="t", rule="r"}'
        values: 0+100x40
      - series: 'databus_rule_dead_lettered_total{team="t", rule="r"}'
        values: 0+1x19 40+20x20
      - series: 'databus_rule_matched_total{team="t", rule="idle"}'
        values: 0x40
      - series: 'databus_rule_dead_lettered_total{team="t", rule="idle"}'
        values: 0x40
    alert_rule_test:
      - { alertname: DatabusManyDeadLetters, eval_time: 19m }
      - alertname: DatabusManyDeadLetters
        eval_time: 35m
        exp_alerts:
          - exp_labels: { severity: warning, team: t, rule: r }
            exp_annotations: { summary: "Over 5% of the events of t/r become dead letters" }

  - name: DatabusManyUndecodable
    interval: 1m
    input_series:
      - series: 'databus_events_read_total{source="s"}'
        values: 0+1000x40
      - series: 'databus_events_undecodable_total{source="s"}'
        values: 0+1x19 100+100x20
    alert_rule_test:
      - { alertname: DatabusManyUndecodable, eval_time: 19m }
      - alertname: DatabusManyUndecodable
        eval_time: 35m
        exp_alerts:
          - exp_labels: { severity: warning, source: s }
            exp_annotations: { summary: "Over 1% of the events of source s cannot be decoded" }

  - name: DatabusDatabaseUnreachable
    interval: 1m
    input_series:
      - series: 'databus_database_up{instance="a"}'
        values: 1 0 1 0x7
    alert_rule_test:
      - { alertname: DatabusDatabaseUnreachable, eval_time: 4m }
      - alertname: DatabusDatabaseUnreachable
        eval_time: 6m
        exp_alerts:
          - exp_labels: { severity: critical, instance: a }
            exp_annotations: { summary: "a cannot reach the database" }

  - name: DatabusRevisionStuck
    interval: 1m
    input_series:
      - series: 'databus_revision{instance="a"}'
        values: 10+10x40
      - series: 'databus_revision{instance="b"}'
        values: 9+10x19 199x20
    alert_rule_test:
      - { alertname: DatabusRevisionStuck, eval_time: 19m }
      - alertname: DatabusRevisionStuck
        eval_time: 35m
        exp_alerts:
          - exp_labels: { severity: warning, instance: b }
            exp_annotations: { summary: "b runs an older revision than other routers" }

  - name: DatabusKeepsRebuilding
    interval: 1m
    input_series:
      - series: 'databus_rebuilds_total{instance="a", part="worker"}'
        values: 0 1x19 2+1x10
    alert_rule_test:
      - { alertname: DatabusKeepsRebuilding, eval_time: 15m }
      - alertname: DatabusKeepsRebuilding
        eval_time: 30m
        exp_alerts:
          - exp_labels: { severity: warning, instance: a, part: worker }
            exp_annotations: { summary: "A worker of a keeps failing" }

  - name: DatabusNotificationsFailing
    interval: 1m
    input_series:
      - series: 'databus_notifications_total{outcome="failed"}'
        values: 0 1x19 2+1x20
    alert_rule_test:
      - { alertname: DatabusNotificationsFailing, eval_time: 18m }
      - alertname: DatabusNotificationsFailing
        eval_time: 38m
        exp_alerts:
          - exp_labels: { severity: warning }
            exp_annotations: { summary: "A team's webhook takes no notifications" }
