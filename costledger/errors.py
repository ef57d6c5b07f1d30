class Refusal(Exception):
    """A request that costledger declines. `code` is for programs and `detail` for people."""

    status = 400

    def __init__(self, code: str, detail: str, status: int | None = None) -> None:
        super().__init__(detail)
        self.code = code
        self.detail = detail
        self.status = status or self.status


class Invalid(Refusal):
    def __init__(self, detail: str, code: str = "invalid_request") -> None:
        super().__init__(code, detail)


class Unauthenticated(Refusal):
    status = 401

    def __init__(self, detail: str = "The key is missing, unknown or revoked.") -> None:
        super().__init__("unauthenticated", detail)


class Forbidden(Refusal):
    status = 403

    def __init__(self, detail: str, code: str = "forbidden") -> None:
        super().__init__(code, detail)


class NotFound(Refusal):
    status = 404

    def __init__(self, detail: str, code: str = "not_found") -> None:
        super().__init__(code, detail)


class Conflict(Refusal):
    status = 409


class TooLarge(Refusal):
    status = 413

    def __init__(self, what: str, limit_bytes: int) -> None:
        super().__init__("too_large", f"{what} is larger than {limit_bytes / 2**20:g} MiB.")


class LimitReached(Refusal):
    status = 429

    def __init__(self, code: str, detail: str, retry_after_seconds: int) -> None:
        super().__init__(code, detail)
        self.retry_after_seconds = retry_after_seconds


class AccountingUnavailable(Refusal):
    """The ledger could not be written. Once a call has left, it is a 424: SDKs resend on a 5xx."""

    def __init__(self, *, sent: bool = False) -> None:
        detail = (
            "The provider was called, but the result is not in the ledger yet. It may be billed."
            if sent
            else "The ledger could not be written. Nothing was sent to a provider."
        )
        super().__init__("usage_accounting_unavailable", detail, 424 if sent else 503)
