"""Writes orders with Confluent's own serializers, in two schema versions by turns.

Usage: produce.py BROKERS REGISTRY AVRO_TOPIC FRAMED_TOPIC PLAIN_TOPIC COUNT

The topics get the same orders: as Avro, as JSON in Confluent's framing, and as plain JSON.
Every fifth names its schema by a GUID in a header.
"""

import base64
import json
import random
import sys
import uuid
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from typing import Any

from confluent_kafka import Producer
from confluent_kafka.schema_registry import (
    Schema,
    SchemaReference,
    SchemaRegistryClient,
    header_schema_id_serializer,
)
from confluent_kafka.schema_registry.avro import AvroSerializer
from confluent_kafka.schema_registry.json_schema import JSONSerializer
from confluent_kafka.serialization import MessageField, SerializationContext

USER = {
    "type": "record",
    "name": "people.User",
    "fields": [{"name": "id", "type": "long"}, {"name": "email", "type": ["null", "string"]}],
}
FIRST: dict[str, Any] = {
    "n": "int",
    "user": "people.User",
    "state": {"type": "enum", "name": "State", "symbols": ["NEW", "PAID"]},
    "price": {"type": "bytes", "logicalType": "decimal", "precision": 9, "scale": 2},
    "at": {"type": "long", "logicalType": "timestamp-millis"},
    "day": {"type": "int", "logicalType": "date"},
    "token": {"type": "string", "logicalType": "uuid"},
    "weight": "float",
    "code": ["null", "long", "string"],
    "tags": {"type": "array", "items": "string"},
    "counts": {"type": "map", "values": "int"},
    "blob": "bytes",
}
START = datetime(2027, 1, 30, 22, tzinfo=UTC)


def avro_schema(version: int) -> Schema:
    fields: list[dict[str, Any]] = [{"name": name, "type": kind} for name, kind in FIRST.items()]
    if version == 2:
        fields.insert(1, {"name": "coupon", "type": ["null", "string"], "default": None})
    record = {"type": "record", "name": "shop.Order", "fields": fields}
    return Schema(json.dumps(record), "AVRO", [SchemaReference("people.User", "user", 1)])


def json_schema(version: int) -> str:
    required = ["n", "coupon"][:version]
    return json.dumps({"title": "Order", "type": "object", "required": required})


def order(n: int, version: int, dice: random.Random) -> tuple[dict[str, Any], dict[str, Any]]:
    """The order as a program has it, and its twin as a person would write it in JSON."""
    at, cents = START + timedelta(hours=n), dice.randrange(-500, 5000)
    token, blob = uuid.UUID(int=n), dice.randbytes(n % 5)
    twin: dict[str, Any] = {"n": n}
    if version == 2:
        twin["coupon"] = dice.choice([None, "SPRING"])
    twin |= {
        "user": {"id": 2**53 + n % 3, "email": dice.choice([None, 'zoë"@example.com'])},
        "state": dice.choice(["NEW", "PAID"]),
        "price": cents / 100,
        "at": at.strftime("%Y-%m-%dT%H:%M:%SZ"),
        "day": at.date().isoformat(),
        "token": str(token),
        "weight": dice.choice([0.1, 2.5]),
        "code": dice.choice([None, 7, "7"]),
        "tags": dice.sample(["vip", "new", "大"], dice.randrange(3)),
        "counts": {name: dice.randrange(3) for name in "ab"[: n % 3]},
        "blob": base64.b64encode(blob).decode(),
    }
    native = {"price": Decimal(cents) / 100, "at": at, "day": at.date(), "token": token}
    return twin | native | {"blob": blob}, twin


def main() -> None:
    brokers, url, avro_topic, framed_topic, plain_topic, count = sys.argv[1:]
    registry = SchemaRegistryClient({"url": url})
    registry.register_schema("user", Schema(json.dumps(USER), "AVRO"))
    serializers: dict[tuple[str, int, bool], Any] = {}
    for version in (1, 2):
        for in_header in (False, True):
            conf = {"schema.id.serializer": header_schema_id_serializer} if in_header else {}
            avro = AvroSerializer(registry, avro_schema(version), conf=conf)
            framed = JSONSerializer(json_schema(version), registry, conf=conf)
            serializers[avro_topic, version, in_header] = avro
            serializers[framed_topic, version, in_header] = framed

    producer = Producer({"bootstrap.servers": brokers, "enable.idempotence": True})
    dice = random.Random(9)
    for n in range(int(count)):
        version = 1 + n % 2
        native, twin = order(n, version, dice)
        for topic, event in ((avro_topic, native), (framed_topic, twin)):
            headers: list[tuple[str, str | bytes | None]] = []
            context = SerializationContext(topic, MessageField.VALUE, headers)
            value = serializers[topic, version, n % 5 == 0](event, context)
            producer.produce(topic, value, str(n), headers=headers)
        producer.produce(plain_topic, json.dumps(twin), str(n))
    sys.exit(producer.flush(60))


if __name__ == "__main__":
    main()
