"""A client for sekali's gateway. It needs Python 3.10 and nothing else."""

import base64
import hmac
import http.client
import json
import time
from collections.abc import Callable, Mapping
from contextlib import closing
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import quote, urlencode, urlsplit

Document = dict[str, Any]


class SekaliError(Exception):
    """Its text is the reason, and operation is the latest one that was seen."""

    def __init__(self, reason: str, operation: Document | None = None) -> None:
        super().__init__(reason)
        self.operation = operation


class NotPaid(SekaliError):
    """Declined or cancelled, for good. Another try needs a new key.

    The operation's "result" has the provider's answer, if it gave one.
    """


class Reversed(SekaliError):
    """It was paid, and some or all of the money has come back since."""


class AlreadyPaid(SekaliError):
    """It was paid, and has no result to give. Do not try a new key.

    Either a cancel came too late, or the record has been redacted. There is
    then no telling whether the key's first request was this one.
    """


class Unresolved(SekaliError):
    """It may have been paid, or may be yet. Ask again later with the same key.

    If the operation is pending, its "result" or "instructions" has the
    customer's next step.
    """


class Refused(SekaliError):
    """The request is wrong. That says nothing of an earlier one with its key."""

    def __init__(self, problem: Document) -> None:
        self.code: str = problem["code"]
        super().__init__(_explain(problem))


class BadSignature(Exception):
    """The notification cannot be trusted. Answer 400, and ignore it."""


def is_pending(operation: Document | None) -> bool:
    return operation is not None and operation.get("detail") == "pending"


@dataclass(frozen=True)
class _Answer:
    # The status is 0 if no JSON object came back.
    status: int
    body: Document
    reversed: bool = False

    def operation(self) -> Document | None:
        return self.body if "state" in self.body and "id" in self.body else None


@dataclass(frozen=True)
class Client:
    url: str
    token: str = field(repr=False)
    # Seconds after which a method starts no further try, and raises Unresolved.
    patience: float = 60

    def perform(
        self,
        kind: str,
        key: str,
        request: Document,
        exclusive: str | None = None,
        *,
        wait: bool = False,
    ) -> Document:
        """Return the committed operation, or raise.

        Store the key before calling, so that it is the same after a crash.
        exclusive is a subject that only one operation may pay for. A pending
        operation raises Unresolved at once, unless wait is true.
        """
        # A header would lose these, so two keys could be one, and cancel find none.
        if key != key.strip(" \t") or key.startswith('"'):
            raise ValueError("a key cannot start with a quote or have spaces around it")
        target = "/v1/" + quote(kind, safe="")
        if exclusive is not None:
            target += "?" + urlencode({"subject": exclusive, "exclusive": "true"})
        body = json.dumps(request, allow_nan=False).encode()
        headers = {"Content-Type": "application/json", "Idempotency-Key": key}

        def read(answer: _Answer) -> Document | None:
            operation = answer.operation()
            if operation and answer.reversed:
                # A replay has the first answer's bytes, which lack the reason.
                latest = self._send("GET", _by_key(key), None, {}).operation()
                raise _reversal(latest or operation)
            if is_pending(operation) and not wait:
                raise Unresolved("pending", operation)
            return operation and _final(operation)

        return self._ask(read, "POST", target, body, headers)

    def get(self, key: str) -> Document:
        """Return the operation as it stands. Its "reversed_at" tells of a reversal."""
        return self._ask(_Answer.operation, "GET", _by_key(key))

    def wait(self, key: str) -> Document:
        """End as perform does, for a key whose request has been sent.

        It only reads. After an attempt with no effect, call perform again.
        """

        def read(answer: _Answer) -> Document | None:
            operation = answer.operation()
            if operation and operation["detail"] == "no-effect":
                raise Unresolved(_explain(operation), operation)
            return operation and _final(operation)

        return self._ask(read, "GET", _by_key(key))

    def cancel(self, key: str) -> Document:
        """Return the operation once it is certain that no money moved, or raise."""

        def read(answer: _Answer) -> Document | None:
            ended = answer.status == 200 and answer.body.get("state") == "failed"
            return answer.body if ended else None

        return self._ask(read, "POST", f"/v1/operations/{self.get(key)['id']}/cancel")

    def _ask(
        self,
        read: Callable[[_Answer], Document | None],
        method: str,
        target: str,
        body: bytes | None = None,
        headers: Mapping[str, str] | None = None,
    ) -> Document:
        """Send one request again and again, until read takes its answer."""
        give_up = time.monotonic() + self.patience
        pause = 1.0  # The gateway's Retry-After.
        operation, why = None, "the gateway did not answer"
        while True:
            answer = self._send(method, target, body, headers or {})
            _raise_if_final_problem(answer.body)
            if taken := read(answer):
                return taken
            if answer.operation() or "retry" in answer.body:
                operation, why = answer.operation() or operation, _explain(answer.body)
            if time.monotonic() + pause > give_up:
                raise Unresolved(f"no final answer ({why})", operation)
            time.sleep(pause)
            pause = min(2 * pause, 10)

    def _send(
        self, method: str, target: str, body: bytes | None, headers: Mapping[str, str]
    ) -> _Answer:
        url = urlsplit(self.url)
        connect = {
            "http": http.client.HTTPConnection,
            "https": http.client.HTTPSConnection,
        }[url.scheme]
        headers = {**headers, "Authorization": f"Bearer {self.token}"}
        encoded = {name: value.encode() for name, value in headers.items()}
        with closing(connect(url.netloc, timeout=60)) as connection:
            try:
                connection.request(method, url.path.rstrip("/") + target, body, encoded)
                response = connection.getresponse()
                document = _decode(response.read())
            except (OSError, http.client.HTTPException, json.JSONDecodeError):
                return _Answer(0, {})
        if not isinstance(document, dict):
            return _Answer(0, {})
        is_reversed = response.getheader("Sekali-Reversed") == "true"
        return _Answer(response.status, document, is_reversed)


def _by_key(key: str) -> str:
    return "/v1/operations?" + urlencode({"key": key})


def _decode(body: bytes) -> Any:
    return json.loads(body.decode(errors="replace"))


def _explain(document: Document) -> str:
    """Say in words what an operation or a problem holds."""
    if "state" in document:
        parts = [document.get("detail"), document.get("reason")]
    else:
        parts = [document.get("code"), document.get("detail") or document.get("title")]
    return ": ".join(str(part) for part in parts if part)


def _reversal(operation: Document) -> Reversed:
    return Reversed(operation.get("reversal_reason") or "no reason given", operation)


def _final(operation: Document) -> Document | None:
    """Return an operation that is paid, and raise for any other that has ended.

    Any proxy can send a status, so only the body counts.
    """
    if operation.get("reversed_at"):
        raise _reversal(operation)
    if operation.get("detail") in ("declined", "cancelled"):
        raise NotPaid(_explain(operation), operation)
    return operation if operation["state"] == "committed" else None


def _raise_if_final_problem(problem: Document) -> None:
    code = problem.get("code")
    if problem.get("retry") is not False or code is None:
        return
    if code == "committed":
        raise AlreadyPaid("it is too late to cancel")
    if code == "redacted" and problem["outcome"] == "committed":
        raise AlreadyPaid("its record was redacted")
    if code == "redacted":
        raise NotPaid(problem["outcome"])
    raise Refused(problem)


# How many seconds a notification's time may be off.
TOLERANCE = 300


def verify_notification(
    secret: str, headers: Mapping[str, str], body: bytes
) -> Document:
    """Return a notification's event, or raise BadSignature.

    body has to be the bytes that came. The event's "type" is operation.settled,
    operation.reversed or card.saved, and its "data" is the operation. An event
    can come more than once, always with the same webhook-id header.
    """
    key = base64.b64decode(secret.removeprefix("whsec_"), validate=True)
    if len(key) < 24:
        raise ValueError("the secret is not the client's notify.secret")
    given = {name.lower(): value for name, value in headers.items()}
    try:
        message_id, sent = given["webhook-id"], given["webhook-timestamp"]
        signatures, age = given["webhook-signature"], int(time.time()) - int(sent)
    except (KeyError, ValueError):
        raise BadSignature("a webhook header is missing or malformed") from None
    if abs(age) > TOLERANCE:
        raise BadSignature("its time is over five minutes off")
    signed = f"{message_id}.{sent}.".encode(errors="replace") + body
    wanted = b"v1," + base64.b64encode(hmac.digest(key, signed, "sha256"))
    # There are several signatures while a secret is being replaced.
    for signature in signatures.encode(errors="replace").split():
        if hmac.compare_digest(signature, wanted):
            event: Document = _decode(body)
            return event
    raise BadSignature("no signature fits the secret")
