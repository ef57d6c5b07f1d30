"""Writes the gateway's answers: the provider's own, a stream, or one of our refusals."""

from uuid import UUID

from attempts.dispatch.transport import Response
from attempts.intake.gateway.headers import for_caller
from attempts.protocols.protocol import Protocol
from attempts.values.rows import AttemptRow
from costledger.errors import LimitReached, Refusal
from costledger.http.bodies import RawHeaders, Send, send_whole
from costledger.http.exchange import raw_headers

# The longest wait after which an SDK's own retry is still worth making.
MAX_USEFUL_WAIT_SECONDS = 60


def attempt_header(attempt_id: UUID) -> RawHeaders:
    return [(b"x-costledger-attempt-id", str(attempt_id).encode())]


def ledger_headers(attempt: AttemptRow) -> RawHeaders:
    headers = attempt_header(attempt.uuid)
    if attempt.cost_micros is not None:
        headers.append((b"x-costledger-cost-micros", b"%d" % attempt.cost_micros))
        headers.append((b"x-costledger-currency", attempt.currency.encode()))
        headers.append((b"x-costledger-covered", b"true" if attempt.covered else b"false"))
    if attempt.added_cap:
        headers.append((b"x-costledger-output-cap", b"%d" % attempt.added_cap))
    if attempt.training:
        headers.append((b"x-costledger-training", b"true"))
    return headers


def reply_headers(response: Response, attempt: AttemptRow) -> RawHeaders:
    return for_caller(response, attempt.operator_paid) + ledger_headers(attempt)


def provider_fault(code: str) -> Refusal:
    status = 504 if code == "timeout" else 502
    return Refusal(code, f"No whole reply came from the provider ({code}).", status)


async def refuse(send: Send, protocol: Protocol, refusal: Refusal, extra: RawHeaders) -> None:
    headers = [
        (b"content-type", b"application/json"),
        (b"x-costledger-error", refusal.code.encode()),
        *raw_headers(protocol.error_headers(refusal.status).items()),
        *extra,
    ]
    worth_retrying = refusal.status >= 500 or refusal.status == 408
    if isinstance(refusal, LimitReached):
        headers.append((b"retry-after", b"%d" % refusal.retry_after_seconds))
        worth_retrying = refusal.retry_after_seconds <= MAX_USEFUL_WAIT_SECONDS
    if not worth_retrying:
        headers.append((b"x-should-retry", b"false"))
    body = protocol.error_body(refusal.status, refusal.code, refusal.detail)
    await send_whole(send, refusal.status, headers, body)
