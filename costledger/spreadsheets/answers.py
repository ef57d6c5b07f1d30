"""What a file cannot say about itself, and how its owner says it.

A page, command or route reads inside `answering`. Like `decimal.localcontext`, that reaches every
table that is opened meanwhile, so no reader has to pass the answers on.
"""

from argparse import ArgumentParser
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from typing import Annotated, Any, Literal, NamedTuple, get_args

from msgspec import Meta

from costledger import wire
from costledger.errors import Invalid

DecimalMark = Literal["point", "comma"]
DateOrder = Literal["day-first", "month-first"]


class Answers(wire.Body, kw_only=True):
    decimal_mark: Annotated[DecimalMark, Meta(description="Settles 1,250.")] | None = None
    date_order: Annotated[DateOrder, Meta(description="Settles 03/04/2027.")] | None = None
    sheet: Annotated[wire.Label, Meta(description="Which of a workbook's to read.")] | None = None


class Question(NamedTuple):
    name: str  # Of the field of `Answers` that settles it.
    text: str
    choices: dict[str, str]  # Each answer, and what it would mean.


class Ambiguous(Invalid):
    def __init__(self, detail: str, question: Question) -> None:
        super().__init__(detail, "ambiguous_file")
        self.question = question


_answers: ContextVar[Answers] = ContextVar("answers")


def current_answers() -> Answers:
    return _answers.get(Answers())


@contextmanager
def answering(answers: Answers) -> Iterator[None]:
    """Raises `Ambiguous` even where a reader has reworded it, as to add the file's name."""
    token = _answers.set(answers)
    try:
        yield
    except Invalid as refusal:
        cause: BaseException | None = refusal
        while cause and not isinstance(cause, Ambiguous):
            cause = cause.__context__
        if not isinstance(cause, Ambiguous):
            raise
        raise Ambiguous(refusal.detail, cause.question) from None
    finally:
        _answers.reset(token)


@contextmanager
def _naming_the_option(answers: Answers, spelled: Callable[[str], str]) -> Iterator[None]:
    try:
        with answering(answers):
            yield
    except Ambiguous as doubt:
        option, choices = spelled(doubt.question.name), " or ".join(doubt.question.choices)
        raise Ambiguous(f"{doubt.detail} Or give {option}: {choices}.", doubt.question) from None


def answering_from_query(query: Answers) -> AbstractContextManager[None]:
    return _naming_the_option(query, wire.camel)


def add_answer_options(parser: ArgumentParser) -> None:
    parser.add_argument("--decimal-mark", choices=get_args(DecimalMark), help="settles 1,250")
    parser.add_argument("--date-order", choices=get_args(DateOrder), help="settles 03/04/2027")
    parser.add_argument("--sheet", metavar="NAME", help="which sheet of a workbook to read")


def answering_from_options(options: Mapping[str, Any]) -> AbstractContextManager[None]:
    answers = Answers(**{name: options[name] for name in Answers.__struct_fields__})
    return _naming_the_option(answers, lambda name: f"--{name.replace('_', '-')}")
