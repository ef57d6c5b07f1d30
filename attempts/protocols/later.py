"""The results of work that ends after its call has: a background response, or a batch."""

from collections.abc import Sequence

from attempts.values.completion import Completion


class Results:
    """How each request of the work ended."""

    models: Sequence[str] = ()  # Of a batch, the one that each ending's request asked for.
    paths: Sequence[str] = ()  # Of files at the provider, whose lines hold more of them.
    expected = 0  # How many answers the provider says that there are.

    def __init__(self, *endings: Completion) -> None:
        self.endings = list(endings)

    def expect(self, count: object) -> None:
        self.expected = count if type(count) is int else 0

    def read_line(self, line: bytes) -> None:
        raise NotImplementedError
