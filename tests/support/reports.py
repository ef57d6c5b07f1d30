import re
from datetime import UTC, datetime, timedelta
from html import unescape

import pytest
import time_machine
from django.utils.html import strip_tags

from attempts.ledger.tracking import move_tracking_back
from tests.support.cast import browser_of, call, make_user

NOW = datetime(2030, 4, 16, 12, 30, tzinfo=UTC)


@pytest.fixture
def ago(guild):
    """Stops the clock at `NOW`, in a guild long tracked. Gives a way back to an earlier moment."""
    move_tracking_back(guild.id, datetime(2020, 1, 1, tzinfo=UTC))
    with time_machine.travel(NOW, tick=False):
        yield lambda **span: time_machine.travel(NOW - timedelta(**span), tick=False)


@pytest.fixture
def visit(ago):
    """Gets a page as an operator. A path with no slash in front is one of the guild's."""
    browser = browser_of(make_user("visitor", operator=True))

    def visit(path=""):
        response = browser.get(path if path.startswith("/") else f"/g/tea/{path}", follow=True)
        assert response.status_code == 200
        return response

    return visit


def words(response):
    """The page's text, with single spaces."""
    return " ".join(unescape(strip_tags(response.text)).split())


def link(response, text):
    """The address of the first link with this text."""
    found = re.findall(r'<a [^>]*?href="([^"]*)"[^>]*>(.*?)</a>', response.text, re.DOTALL)
    return next(
        unescape(url) for url, label in found if unescape(strip_tags(label)).strip() == text
    )


def used(inputs, outputs=0, **fields):
    others = fields.pop("usage", {})
    return call(usage={"inputTokens": inputs, "outputTokens": outputs} | others, **fields)
