"""Exact integers compare and sort as numbers on every database, also where they are text."""

from datetime import date

import pytest
from django.db.models import Max, Min, Q
from django.test import Client

from attempts.ledger.models import LegacyDay
from costledger.db.fields import ExactSum
from tests.support.cast import call, make_user, set_rate

HUGE = 10**30  # Its neighbours are all the same float.
VALUES = [-20, -3, 0, 9, 10, 100, HUGE, HUGE + 1]


@pytest.fixture
def days(guild):
    for number, value in enumerate(reversed(VALUES), start=1):
        LegacyDay(guild=guild, day=date(2026, 1, number), calls=number, input_tokens=value).save()
    return LegacyDay.objects.of(guild.id)


@pytest.mark.parametrize(
    ("lookup", "bound", "found"),
    [
        ("gt", 9, [10, 100, HUGE, HUGE + 1]),
        ("gt", str(HUGE), [HUGE + 1]),
        ("gte", 100, [100, HUGE, HUGE + 1]),
        ("lt", -3, [-20]),
        ("lte", 9, [-20, -3, 0, 9]),
        ("range", (2, 99), [9, 10]),
        ("exact", "010", [10]),
        ("in", [9, HUGE], [9, HUGE]),
    ],
)
def test_filters(days, lookup, bound, found):
    matching = days.filter(**{f"input_tokens__{lookup}": bound}).order_by("input_tokens")
    assert [day.input_tokens for day in matching] == found


def test_a_fraction_is_refused_and_not_rounded(days):
    with pytest.raises(ValueError, match="whole number"):
        days.filter(input_tokens__gte=9.5)


def test_order_and_extremes(days):
    assert list(days.order_by("input_tokens").values_list("input_tokens", flat=True)) == VALUES
    extremes = days.aggregate(least=Min("input_tokens"), most=Max("input_tokens"))
    assert extremes == {"least": -20, "most": HUGE + 1}


@pytest.mark.parametrize("only", [None, Q(calls__gt=0)])
def test_sums_are_sorted_and_filtered_as_numbers(days, only):
    sums = days.values("day").annotate(total=ExactSum("input_tokens", filter=only))
    assert [row["total"] for row in sums.order_by("total")] == VALUES
    assert [row["total"] for row in sums.filter(total__lt=10).order_by("-total")] == [9, 0, -3, -20]


def test_the_admin_filters_and_sorts_attempts_by_cost(bot):
    set_rate(perMillion="1")
    bot.record(call(100), call(9), call(20))
    browser, url = Client(), "/admin/attempts/attempt/"
    browser.force_login(make_user("root", operator=True))

    def costs(query):
        listing = browser.get(f"{url}?{query}").context["cl"]
        return [attempt.cost_micros for attempt in listing.result_list]

    assert costs("o=5") == [9, 20, 100]
    assert costs("cost_micros__gt=10&o=-5") == [100, 20]
    assert browser.get(f"{url}?cost_micros__gt=ten").url == f"{url}?e=1"
