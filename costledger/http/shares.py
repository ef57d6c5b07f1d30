"""Divides something scarce among guilds, so that none can take all of it."""

from collections.abc import Hashable

from costledger.errors import LimitReached

RETRY_AFTER_SECONDS = 1


class Busy(LimitReached):
    """This process has no room now. Nothing was done, so the request can be sent again."""

    status = 503

    def __init__(self, scarce: str) -> None:
        detail = f"The server has no room for more {scarce} now. Nothing was done. Try again."
        super().__init__("server_busy", detail, RETRY_AFTER_SECONDS)


class Shares:
    """An owner may take more only if it then holds no more than is left for the others.

    So one owner gets half at most, and a second half of the rest. Use it on one event loop.
    """

    def __init__(self, total: int, scarce: str) -> None:
        self.free = total
        self._scarce = scarce
        self._held: dict[Hashable, int] = {}

    @property
    def in_use(self) -> bool:
        return bool(self._held)

    def take(self, owner: Hashable, amount: int = 1) -> None:
        held = self._held.get(owner, 0) + amount
        if held > self.free - amount:
            raise Busy(self._scarce)
        self._held[owner] = held
        self.free -= amount

    def give_back(self, owner: Hashable, amount: int = 1) -> None:
        self.free += amount
        if held := self._held.pop(owner) - amount:
            self._held[owner] = held
