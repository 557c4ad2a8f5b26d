"""Write a Databus plugin in Python: a class with `needs` and `process`, passed to `export`.

Import every module at the top of the file, since a running plugin cannot load any. It has no
files, network or `time.time()`; use `now()`. What it prints goes to `databus plugin logs`.
"""

import io
import json
import sys
import traceback
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Final, Protocol, get_args

import wit_world as wit
from componentize_py_types import Err
from wit_world import Verdict
from wit_world.imports.host import Level, count, fail, log, now

__all__ = [
    "DROP",
    "KEEP",
    "Event",
    "Level",
    "Needs",
    "Verdict",
    "count",
    "emit",
    "export",
    "log",
    "now",
    "output",
    "reject",
]

KEEP: Final = wit.Verdict_Keep()
DROP: Final = wit.Verdict_Drop()
_VERDICTS: Final = get_args(Verdict)
_UNCHANGED: Final[Any] = object()


@dataclass
class Needs:
    """The parts of each event that a plugin reads. The others are None or empty."""

    fields: Sequence[str] = ()
    value: bool = False
    key: bool = False
    headers: bool = False
    topic: bool = False


class Event:
    """One Kafka record. `value`, `key` and the values in `headers` are bytes or None."""

    def __init__(self, event: wit.Event, paths: Sequence[str]) -> None:
        self._fields = dict(zip(paths, event.fields.split("\0"), strict=False))
        self.value = event.value
        self.key = event.key
        metadata = event.metadata or wit.Metadata("", [])
        self.headers = [(header.name, header.value) for header in metadata.headers]
        self.topic = metadata.topic
        self.partition = event.partition
        self.offset = event.offset
        self.timestamp = event.timestamp if event.timestamp >= 0 else None

    def field(self, path: str) -> Any:
        """A declared field, or None if the event lacks it."""
        if path not in self._fields:
            raise LookupError(f"add {path!r} to the fields in `needs`")
        return json.loads(self._fields[path] or "null")


class Plugin(Protocol):
    def needs(self) -> Needs: ...

    def process(self, event: Event) -> Verdict: ...


def reject(reason: str) -> Verdict:
    """The event is wrong, and becomes a dead letter."""
    return wit.Verdict_Reject(reason)


def emit(*outputs: list[wit.Change]) -> Verdict:
    """Passes on each `output(...)` instead of the event."""
    return wit.Verdict_Emit(list(outputs))


def output(
    *,
    value: bytes | str | None = _UNCHANGED,
    key: bytes | str | None = _UNCHANGED,
    headers: Mapping[str, bytes | str | None] | None = None,
    variables: Mapping[str, object] | None = None,
) -> list[wit.Change]:
    """The incoming event with these changes. A header that is set to None is removed."""
    changes: list[wit.Change] = []
    if value is not _UNCHANGED:
        changes.append(wit.Change_Value(_encoded(value)))
    if key is not _UNCHANGED:
        changes.append(wit.Change_Key(_encoded(key)))
    for name, header in (headers or {}).items():
        changes.append(wit.Change_RemoveHeader(name))
        if header is not None:
            changes.append(wit.Change_AddHeader(wit.Header(name, _encoded(header))))
    for name, variable in (variables or {}).items():
        changes.append(wit.Change_Variable(wit.Variable(name, str(variable))))
    return changes


def _encoded(data: bytes | str | None) -> bytes | None:
    if data is None or isinstance(data, bytes):
        return data
    if isinstance(data, str):
        return data.encode()
    raise TypeError(f"expected bytes or str, not {type(data).__name__}: use json.dumps")


class _Log(io.TextIOBase):
    def __init__(self, level: Level) -> None:
        self._level = level
        self._unfinished = ""

    def write(self, text: str) -> int:
        *lines, self._unfinished = (self._unfinished + text).split("\n")
        for line in lines:
            log(self._level, line)
        return len(text)


def _describe(error: BaseException) -> str:
    """Names the lines of a traceback without reading them, since there are no files."""
    frames = traceback.walk_tb(error.__traceback__)
    places = [f"{frame.f_code.co_filename.rpartition('/')[2]}:{line}" for frame, line in frames]
    return f"{type(error).__name__}: {error} (at {' > '.join(places[1:]) or places[0]})"


def export(make: Callable[..., Plugin]) -> type:
    """Assign the result to `WitWorld`. `make` gets the step's config as keyword arguments.

    An exception in `make` refuses the rule, and one in `process` is a crash.
    """
    plugin: Plugin
    paths: list[str]

    class Exports:
        def init(self, config: str) -> wit.Needs:
            nonlocal plugin, paths
            sys.stdout, sys.stderr = _Log(Level.INFO), _Log(Level.WARN)
            try:
                plugin = make(**json.loads(config))
                needs = plugin.needs()
            except Exception as error:
                raise Err(f"{type(error).__name__}: {error}") from error
            paths = list(needs.fields)
            return wit.Needs(paths, needs.value, needs.key, needs.headers, needs.topic)

        def process(self, event: wit.Event) -> Verdict:
            try:
                verdict = plugin.process(Event(event, paths))
            except Exception as error:
                fail(_describe(error))
                raise
            if not isinstance(verdict, _VERDICTS):
                fail(f"`process` returned {verdict!r}, not KEEP, DROP, reject() or emit()")
            return verdict

    return Exports
