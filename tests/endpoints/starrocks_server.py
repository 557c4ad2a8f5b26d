"""A stand-in for StarRocks, written from the documentation of Stream Load.

For the tests, `POST /sql` creates or drops a table, and `GET /rows/TABLE` reads one.
"""

import json
import re
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from serving import LOCK, Handler, serve

DATABASE = "analytics"
COLUMN = re.compile(r"`(\w+)` (\w+)(?:\((\d+)(?:, (\d+))?\))?( NOT NULL)?")


@dataclass
class Column:
    name: str
    kind: str
    size: str
    scale: str
    required: str

    def convert(self, value: Any) -> Any:
        """None for a value that does not fit."""
        match self.kind, value:
            case "BIGINT" | "INT" | "DOUBLE" | "FLOAT" | "BOOLEAN", int() | float():
                return value
            case "VARCHAR", str() if len(value.encode()) <= int(self.size):
                return value
            case "DATETIME", str() if value[10:11] == " ":
                return datetime.fromisoformat(value).isoformat() + "Z"
            case ("JSON", _) | ("DATE" | "DECIMAL", str()):
                return value
        return None

    def described(self) -> dict[str, str]:
        digits = {"precision": self.size, "scale": self.scale} if self.scale else {}
        return {"name": self.name, "type": self.kind, "comment": "", **digits}


@dataclass
class Table:
    columns: list[Column]
    rows: list[dict[str, Any]] = field(default_factory=list)


TABLES: dict[str, Table] = {}
LABELS: dict[str, str] = {}
ERROR_LOGS: dict[str, str] = {}


class StarRocks(Handler):
    def do_POST(self) -> None:
        sql = self.read_body().decode()
        name = sql.split()[2].strip("`")
        if sql.startswith("DROP"):
            del TABLES[name]
        else:
            TABLES[name] = Table([Column(*found) for found in COLUMN.findall(sql)])
        self.answer(200, "")

    def do_GET(self) -> None:
        match self.segments:
            case _ if not self.has_login():
                self.answer(401, "Access denied for default@127.0.0.1")
            case ["rows", name]:
                self.answer(200, "".join(json.dumps(row) + "\n" for row in TABLES[name].rows))
            case ["api", "_load_error_log"]:
                self.answer(200, ERROR_LOGS[self.parameters["file"]])
            case ["api", database, "get_load_state"] if database == DATABASE:
                state = LABELS.get(self.parameters["label"], "UNKNOWN")
                self.answer(200, {"status": "OK", "msg": "Success", "state": state})
            case ["api", database, name, "_schema"] if database == DATABASE and name in TABLES:
                columns = [column.described() for column in TABLES[name].columns]
                self.answer(200, {"status": 200, "properties": columns})
            case _:
                self.answer(404, {"status": 404, "exception": "it does not exist"})

    def handle_expect_100(self) -> bool:
        return super().handle_expect_100() if "backend" in self.parameters else True

    def do_PUT(self) -> None:
        closing = {"Connection": "close"}
        if not self.has_login():
            self.answer(401, "Access denied for default@127.0.0.1", closing)
        elif self.headers.get("Expect") != "100-continue":
            self.answer(200, {"status": "FAILED", "msg": "no 100-continue header"}, closing)
        elif "backend" not in self.parameters:
            backend = f"http://default:@{self.headers['Host']}{self.path}?backend=1"
            self.answer(307, "", {"Location": backend, **closing})
        else:
            body = self.read_body()
            with LOCK:
                result = self.load(self.segments[2], self.headers["label"], body)
            self.answer(200, result)

    def load(self, name: str, label: str, body: bytes) -> dict[str, Any]:
        if LABELS.get(label) == "VISIBLE":
            return {"Status": "Label Already Exists", "Message": f"Label [{label}] is in use"}
        if name not in TABLES:
            return {"Status": "Fail", "Message": f"unknown table: {name}"}
        if (self.headers["format"], self.headers["strip_outer_array"]) != ("json", "true"):
            return {"Status": "Fail", "Message": "this stand-in reads only arrays of JSON"}
        table, is_strict = TABLES[name], self.headers["strict_mode"] == "true"
        rows, errors = [], []
        for given in json.loads(body):
            rows.append({it.name: it.convert(given.get(it.name)) for it in table.columns})
            for column in table.columns:
                is_lost = is_strict and given.get(column.name) is not None
                if rows[-1][column.name] is None and (is_lost or column.required):
                    errors.append(f"Error: the value does not fit column {column.name}")
        if errors:
            LABELS[label], ERROR_LOGS[label] = "ABORTED", "\n".join(errors)
            return {
                "Status": "Fail",
                "Message": "too many filtered rows",
                "NumberFilteredRows": len(errors),
                "ErrorURL": f"http://{self.headers['Host']}/api/_load_error_log?file={label}",
            }
        table.rows += rows
        LABELS[label] = "VISIBLE"
        return {"Status": "Success" if len(LABELS) % 3 else "Publish Timeout", "Message": "OK"}


serve(StarRocks)
