"""A file verifies only if it says nothing but what was sealed."""

import json
from datetime import timedelta

import pytest
import time_machine

from tests.hosting.conftest import by, serve
from tests.hosting.test_receipts import NOON, leaves_of
from tests.support.cast import browser_of, command, make_user


@pytest.fixture
def sealed(router):
    """Two days, of which the second has other terms."""
    with time_machine.travel(NOON, tick=False) as traveller:
        for _ in range(2):
            request = serve(router, "student", by("student"), task="what?")
            traveller.shift(timedelta(days=1))
            command("receipt", "seal")
            command("receipt", "terms", "tea", "--take-rate", "0.125", "--min-audits", 1)
        command("receipt", "terms", "tea", "--take-rate", "0.9")
        yield {
            "file": router.get("/receipts/2030-03-02"),
            "prev": router.get("/receipts/2030-03-01"),
            "proof": router.get(f"/receipts/2030-03-02/proof/{request['correlationId']}"),
            "rows": leaves_of(router, "2030-03-02"),
        }


CHANGES = [
    ("file", '"feeMicros"', '"feeMicros": "999", "feeMicros"'),
    ("file", '"feeMicros"', r'"fee\u004dicros": "999", "feeMicros"'),
    ("file", '"guild"', '"guild": "coffee", "guild"'),
    ("file", '"answers"', '"answers": 9, "answers"'),
    ("file", '"version": 1, ', ""),
    ("file", "what?", r"what\ud800"),
    ("prev", '"feeMicros"', '"feeMicros": "999", "feeMicros"'),
    ("prev", '"takeRate": "0.25", ', ""),
    ("prev", '"previous": null', '"previous": NaN'),
    ("proof", '"costMicros"', '"costMicros": "1", "costMicros"'),
    ("proof", '"leaves": 1', '"leaves": 7'),
    ("rows", '"costMicros"', '"costMicros": "1", "costMicros"'),
    ("rows", '"items"', '"items": [], "items"'),
]


def test_a_file_that_could_be_read_two_ways_fails(sealed, tmp_path):
    def verify(changed=None, old="", new=""):
        for name, document in sealed.items():
            text = json.dumps(document)
            (tmp_path / name).write_text(text.replace(old, new, 1) if name == changed else text)
        flags = [f"--{name}={tmp_path / name}" for name in ("prev", "proof", "rows")]
        try:
            return command("receipt", "verify", tmp_path / "file", *flags).count("ok")
        except SystemExit as failure:
            return f"exit {failure.code}"

    assert verify() == 6
    assert {change: verify(*change) for change in CHANGES} == dict.fromkeys(CHANGES, "exit 1")


@pytest.mark.parametrize("query", ["", "key=bot", "utm_source=x&page=99&start=2001-01-01&key=%00"])
def test_each_receipt_is_listed_under_its_own_terms(sealed, query):
    text = browser_of(make_user("mo", "moderator")).get(f"/g/tea/receipts?{query}").text
    in_order = ["12.5% of the bound, 1 audit ", "2 Mar", "25% of the bound, 30 audits", "1 Mar"]
    places = [text.index(each) for each in (*in_order, "not yet sealed", "90% of the bound")]
    assert places == sorted(places)
