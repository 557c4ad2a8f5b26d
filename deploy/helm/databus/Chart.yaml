apiVersion: v2
name: databus
description: A Kafka event router, with routers and API servers apart
version: 0.1.0
appVersion: 0.1.0
