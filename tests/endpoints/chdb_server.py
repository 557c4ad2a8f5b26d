"""The current ClickHouse engine, behind as much of its HTTP interface as an insert needs."""

from pathlib import Path

from chdb import session
from serving import LOCK, Handler, serve

ENGINE = session.Session("data")
ROWS = Path("rows").absolute()
NOT_SETTINGS = {"query", "database", "wait_end_of_query"}


class ClickHouse(Handler):
    def do_POST(self) -> None:
        body, parameters = self.read_body(), self.parameters
        if not self.has_login():
            return self.answer(403, "Code: 516. DB::Exception: default: Authentication failed")
        if b"system.merge_tree_settings" in body:
            # As for a login that has only INSERT.
            return self.answer(500, "Code: 497. DB::Exception: default: Not enough privileges")
        with LOCK:
            if "query" in parameters:
                ROWS.write_bytes(body)
                insert, form = parameters["query"].rsplit(" FORMAT ", 1)
                names = parameters.keys() - NOT_SETTINGS
                settings = ", ".join(f"{name} = '{parameters[name]}'" for name in names)
                file = f"'{ROWS}' COMPRESSION '{self.headers['Content-Encoding']}'"
                query = f"{insert} FROM INFILE {file} SETTINGS {settings} FORMAT {form}"
            else:
                query = body.decode()
            try:
                result = ENGINE.query(query, "TabSeparated")
                status, text = 200, result.bytes().decode(errors="replace")
            except RuntimeError as error:
                status, text = 500, str(error)
        self.answer(status, text)


serve(ClickHouse)
