"""Reads a folder of files with an independent library, and prints each row as a line of JSON:

    {"file": "dt=1/a.orc", "types": {"n": "int64"}, "row": {"n": 7}}

Types have the names that Databus gives them, and a json column is a string. Decimals, dates,
times (UTC, with microseconds) and binary (Base64) are printed as strings. Without --column, a
line of jsonl or text is printed whole, as the string column "line".
"""

import argparse
import base64
import datetime
import decimal
import json
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import duckdb
import fastavro
import pyarrow as pa
import pyarrow.csv
import pyarrow.orc
import pyarrow.parquet

Table = tuple[dict[str, str], list[Any]]

ARROW_NAMES = {"date32[day]": "date", "large_string": "string", "large_binary": "binary"}
AVRO_NAMES = {
    "boolean": "bool",
    "bytes": "binary",
    "int": "int32",
    "long": "int64",
    "timestamp-micros": "timestamp",
}
SQL_NAMES = {"binary": "string", "json": "string"}


@dataclass
class Text:
    """What a text file does not say about itself."""

    columns: dict[str, str]
    separator: str
    header: bool
    null: str


def from_arrow(table: Any) -> Table:
    types = {}
    for place, field in enumerate(table.schema):
        if pa.types.is_timestamp(field.type):
            types[field.name] = "timestamp"
            table = table.set_column(place, field.name, table[place].cast(pa.timestamp("us")))
        elif pa.types.is_decimal(field.type):
            types[field.name] = f"decimal({field.type.precision},{field.type.scale})"
        else:
            types[field.name] = ARROW_NAMES.get(str(field.type), str(field.type))
    return types, table.to_pylist()


def arrow_type(name: str) -> Any:
    if name.startswith("decimal("):
        return pa.decimal128(*map(int, name.removeprefix("decimal(")[:-1].split(",")))
    aliases = {"timestamp": "timestamp[us]", "date": "date32"} | SQL_NAMES
    return pa.type_for_alias(aliases.get(name, name))


def avro_type(schema: Any) -> str:
    if isinstance(schema, list):
        return " or ".join(avro_type(branch) for branch in schema if branch != "null")
    if isinstance(schema, dict):
        if schema.get("logicalType") == "decimal":
            return f"decimal({schema['precision']},{schema['scale']})"
        schema = schema.get("logicalType", schema["type"])
    return AVRO_NAMES.get(schema, str(schema))


def fastavro_avro(path: Path, _: Text) -> Table:
    with path.open("rb") as file:
        reader = fastavro.reader(file)
        fields = json.loads(reader.metadata["avro.schema"])["fields"]
        return {field["name"]: avro_type(field["type"]) for field in fields}, list(reader)


def pyarrow_parquet(path: Path, _: Text) -> Table:
    return from_arrow(pyarrow.parquet.ParquetFile(path).read())


def pyarrow_orc(path: Path, _: Text) -> Table:
    return from_arrow(pyarrow.orc.ORCFile(path).read())


def pyarrow_lines(path: Path, _: Text) -> Table:
    *lines, unfinished = pa.input_stream(str(path)).read().decode().split("\n")
    if unfinished:
        raise SystemExit(f"{path} ends in mid-line")
    return {"line": "string"}, [{"line": line} for line in lines]


def pyarrow_text(path: Path, text: Text) -> Table:
    names = None if text.header else list(text.columns)
    table = pyarrow.csv.read_csv(
        str(path),
        pyarrow.csv.ReadOptions(column_names=names),
        pyarrow.csv.ParseOptions(delimiter=text.separator, newlines_in_values=True),
        pyarrow.csv.ConvertOptions(
            column_types={name: arrow_type(kind) for name, kind in text.columns.items()},
            null_values=[text.null],
            strings_can_be_null=True,
            quoted_strings_can_be_null=False,
        ),
    )
    return from_arrow(table)


def from_duckdb(call: str, *parameters: object) -> Table:
    database = duckdb.connect(config={"autoinstall_known_extensions": False, "threads": 1})
    return from_arrow(pa.table(database.sql(f"FROM {call}", params=parameters)))


def duckdb_parquet(path: Path, _: Text) -> Table:
    return from_duckdb("read_parquet(?, hive_partitioning = false)", str(path))


def duckdb_jsonl(path: Path, text: Text) -> Table:
    columns = {name: SQL_NAMES.get(kind, kind) for name, kind in text.columns.items()}
    call = "read_json(?, columns = ?, format = 'newline_delimited', hive_partitioning = false)"
    return from_duckdb(call, str(path), columns)


def duckdb_text(path: Path, text: Text) -> Table:
    columns = {name: SQL_NAMES.get(kind, kind) for name, kind in text.columns.items()}
    call = """read_csv(?, columns = ?, sep = ?, header = ?, nullstr = ?, quote = '"', escape = '"',
        allow_quoted_nulls = false, auto_detect = false, hive_partitioning = false)"""
    return from_duckdb(call, str(path), columns, text.separator, text.header, text.null)


READERS: dict[str, dict[str, Callable[[Path, Text], Table]]] = {
    "avro": {"fastavro": fastavro_avro},
    "parquet": {"pyarrow": pyarrow_parquet, "duckdb": duckdb_parquet},
    "orc": {"pyarrow": pyarrow_orc},
    "jsonl": {"duckdb": duckdb_jsonl},
    "text": {"pyarrow": pyarrow_text, "duckdb": duckdb_text},
}


def as_text(value: object) -> str:
    if isinstance(value, datetime.datetime):
        return value.replace(tzinfo=None).isoformat(" ", "microseconds")
    if isinstance(value, decimal.Decimal):
        return f"{value:f}"
    if isinstance(value, bytes):
        return base64.b64encode(value).decode()
    return str(value)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("format", choices=READERS)
    parser.add_argument("--reader", choices=["pyarrow", "duckdb", "fastavro"])
    parser.add_argument("--column", action="append", default=[], metavar="NAME:TYPE")
    parser.add_argument("--separator", default=",")
    parser.add_argument("--header", action="store_true")
    parser.add_argument("--null", default="")
    options = parser.parse_args()

    columns = dict(column.split(":") for column in options.column)
    text = Text(columns, options.separator, options.header, options.null)
    readers = READERS[options.format]
    if options.format in ("jsonl", "text") and not columns:
        readers = {"pyarrow": pyarrow_lines}
    read = readers.get(options.reader or next(iter(readers)))
    if read is None:
        parser.error(f"these files are read by {' or '.join(readers)}")
    if not options.folder.is_dir():
        parser.error(f"{options.folder} is not a folder")

    for path in sorted(options.folder.rglob("*")):
        name = path.relative_to(options.folder)
        # Hive skips these too.
        if path.is_dir() or any(part.startswith(("_", ".")) for part in name.parts):
            continue
        types, rows = read(path, text)
        for row in rows:
            print(json.dumps({"file": str(name), "types": types, "row": row}, default=as_text))


if __name__ == "__main__":
    main()
