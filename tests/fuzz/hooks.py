"""Keeps made-up requests on the tests' own services, and steers most of them to what exists."""

import os
import zlib
from typing import Any

import schemathesis

# The server connects to what these fields name. An endpoint refuses a file:// URL.
PLACES = {"brokers": os.environ["DATABUS_TEST_KAFKA_A"], "url": f"file://{os.getcwd()}/lake"}
EXISTING = {"team": "growth", "name": "x", "source": "x", "destination": "x", "topic": "growth.x"}


def replace(value: Any, fields: dict[str, str]) -> None:
    if isinstance(value, dict):
        value.update({name: fields[name] for name in value.keys() & fields.keys()})
        value = list(value.values())
    if isinstance(value, list):
        for item in value:
            replace(item, fields)


def before_call(_: schemathesis.HookContext, case: schemathesis.Case[Any], kwargs: Any) -> None:
    replace(case.body, PLACES)
    # No router runs, so a wait would last to its end.
    replace(case.query, {"wait": "0s"})
    luck = zlib.crc32(repr((case.path_parameters, case.query, case.body)).encode())
    is_deletion = case.method.upper() == "DELETE" or case.path.endswith("/delete")
    if luck % 3 and not is_deletion:
        replace([case.path_parameters, case.body], EXISTING)


schemathesis.hook(before_call)
