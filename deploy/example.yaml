# A source, a destination and a rule for the Kafka in compose.yaml.
kind: Team
name: growth
---
kind: Source
name: firehose
kafka: { brokers: "kafka:19092" }
topics: [events]
start: earliest
teams: [growth]
---
kind: Destination
name: analytics
kafka: { brokers: "kafka:19092", create_topics: true }
teams: [growth]
---
kind: Rule
team: growth
name: purchases
source: firehose
when: "$.event == 'purchase'"
to:
  - destination: analytics
    topic: growth.purchases
