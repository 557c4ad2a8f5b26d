kind: Rule
team: growth
name: big-purchases
source: firehose
when: $.event == 'purchase' && $.amount >= 50
steps:
  - plugin: builtin/reshape
    config: { remove: [$.user.email] }
to:
  - destination: analytics
    topic: growth.purchases.{$.app}
    key: "{$.user.id}"
---
kind: Rule
team: safety
name: reports
source: firehose
when: $.event == 'report'
steps:
  - plugin: builtin/allowlist
    config: { field: $.reason, allow: [cheating, abuse] }
to:
  - destination: analytics
    topic: safety.reports
---
kind: Rule
team: liveops
name: veterans
source: firehose
when: $.event == 'level_up' && $.level > 60
to:
  - destination: analytics
    topic: liveops.veterans
