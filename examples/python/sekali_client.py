"""A client for sekali's gateway. It needs Python 3.10 and nothing else."""

import http.client
import json
import time
from contextlib import closing
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import quote, urlencode, urlsplit

Document = dict[str, Any]


class NotPaid(Exception):
    """Declined or cancelled, for good. Another try needs a new key."""


class AlreadyPaid(Exception):
    """The key's first request was paid, and its record has since been redacted.

    There is no result, and no telling whether that request was this one.
    Do not try a new key.
    """


class Unresolved(Exception):
    """It may have been paid, or may be yet. Ask again later with the same key."""

    def __init__(self, operation: Document | None) -> None:
        super().__init__("pending" if is_pending(operation) else "no final answer")
        # If it is pending, "result" or "instructions" has the customer's next step.
        self.operation = operation


class Refused(Exception):
    """The request is wrong. That says nothing of an earlier one with its key."""


def is_pending(operation: Document | None) -> bool:
    return operation is not None and operation.get("detail") == "pending"


@dataclass(frozen=True)
class Client:
    url: str
    token: str = field(repr=False)
    # Seconds after which perform starts no further try.
    patience: float = 60

    def perform(
        self, kind: str, key: str, request: Document, exclusive: str | None = None
    ) -> Document:
        """Return the committed operation, or raise.

        Store the key before calling, so that it is the same after a crash.
        exclusive is a subject that only one operation may pay for.
        """
        target = "/v1/" + quote(kind, safe="")
        if exclusive is not None:
            target += "?" + urlencode({"subject": exclusive, "exclusive": "true"})
        body = json.dumps(request).encode()
        give_up = time.monotonic() + self.patience
        pause = 1.0  # The gateway's Retry-After.
        operation = None
        while True:
            status, answer = self._post(target, key, body)
            if "state" in answer:
                operation = answer
            # Any proxy can send a status, so the body has to agree with it.
            if status == 200 and answer.get("state") == "committed":
                return answer
            if status in (402, 410) and answer.get("state") == "failed":
                raise NotPaid(answer["detail"])
            if answer.get("code") == "redacted":
                if answer["outcome"] == "committed":
                    raise AlreadyPaid("its record was redacted")
                raise NotPaid(answer["outcome"])
            if answer.get("retry") is False:
                raise Refused(f"{answer['code']}: {answer.get('detail')}")
            # What is left is a 202, a 409, a 503, or no answer from the gateway.
            if is_pending(operation) or time.monotonic() + pause > give_up:
                raise Unresolved(operation)
            time.sleep(pause)
            pause = min(2 * pause, 10)

    def _post(self, target: str, key: str, body: bytes) -> tuple[int, Document]:
        """Send the request once. The status is 0 if no JSON object came back."""
        url = urlsplit(self.url)
        connect = {
            "http": http.client.HTTPConnection,
            "https": http.client.HTTPSConnection,
        }[url.scheme]
        headers = {
            "Authorization": f"Bearer {self.token}".encode(),
            "Content-Type": b"application/json",
            "Idempotency-Key": key.encode(),
        }
        with closing(connect(url.netloc, timeout=60)) as connection:
            try:
                connection.request("POST", url.path.rstrip("/") + target, body, headers)
                response = connection.getresponse()
                answer = json.loads(response.read().decode(errors="replace"))
            except (OSError, http.client.HTTPException, json.JSONDecodeError):
                return 0, {}
        return (response.status, answer) if isinstance(answer, dict) else (0, {})
