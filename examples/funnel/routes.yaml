# Lands clicks and purchases in one table: the properties that queries filter on as typed columns,
# and the rest of each event as JSON. Create the table with table.sql, and then run funnel.sql.
kind: Team
name: growth
---
kind: Source
name: firehose
kafka: { brokers: "${KAFKA_BROKERS}" }
topics: [events]
start: earliest
teams: [growth]
---
kind: Destination
name: warehouse
postgres: { url: "${WAREHOUSE_URL}" }
teams: [{ name: growth, allow: [funnel_events] }]
---
kind: Rule
team: growth
name: funnel
source: firehose
when: { event: [click, purchase] }
to:
  - destination: warehouse
    table: funnel_events
    columns:
      - { name: event, from: $.event, type: string, required: true }
      - { name: user_id, from: $.user.id, type: int64, required: true }
      - { name: at, from: $.ts, type: timestamp, required: true }
      - { name: app, from: $.app, type: string }
      - { name: amount, from: $.props.amount, type: decimal, precision: 12, scale: 2 }
      - { name: rest, from: rest, type: json }
