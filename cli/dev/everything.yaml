kind: Rule
team: demo
name: everything
source: firehose
to:
  - destination: analytics
    topic: demo.everything
