"""Receives webhooks at `/NAME`, and verifies each with the library of Standard Webhooks.

For the tests, `GET /rows/NAME` lists the events that it took, and `GET /requests/NAME` every
request. `POST /answers/NAME` sets the next answers, as a list of [status, headers].
"""

import json
import time
from collections import defaultdict
from typing import Any

from serving import LOCK, Handler, serve
from standardwebhooks.webhooks import Webhook, WebhookVerificationError

# The Base64 of "secret".
VERIFIER = Webhook("whsec_c2VjcmV0")
LISTS: dict[tuple[str, ...], list[Any]] = defaultdict(list)


class Receiver(Handler):
    def do_GET(self) -> None:
        with LOCK:
            entries = list(LISTS[tuple(self.segments)])
        self.answer(200, "".join(json.dumps(entry) + "\n" for entry in entries))

    def do_POST(self) -> None:
        body = self.read_body()
        if self.segments[0] == "answers":
            LISTS[tuple(self.segments)] = json.loads(body)
            return self.answer(200, "")
        with LOCK:
            status, headers = self.receive(self.segments[0], body)
        self.answer(status, "", headers)

    def receive(self, name: str, body: bytes) -> tuple[int, dict[str, str]]:
        message = self.headers["webhook-id"]
        LISTS["requests", name].append({"id": message, "at": time.time(), "body": body.decode()})
        try:
            payload = VERIFIER.verify(body, dict(self.headers))
        except WebhookVerificationError:
            return 401, {}
        if LISTS["answers", name]:
            status, headers = LISTS["answers", name].pop(0)
            return status, headers
        if b"unspeakable" in body:
            return 422, {}
        events = payload if isinstance(payload, list) else [{"id": message, "data": payload}]
        LISTS["rows", name] += [{**event["data"], "delivery": event["id"]} for event in events]
        return 200, {}


serve(Receiver)
