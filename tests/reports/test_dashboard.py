"""What the Cost & Usage page says, and what it refuses to."""

import pytest

from attempts.ledger.models import Attempt
from guilds.directory import create_guild
from tests.support.cast import Api, browser_of, call, make_user, set_rate
from tests.support.reports import link, used, words

MILLION = 1_000_000


@pytest.fixture(autouse=True)
def rates(guild):
    set_rate()
    set_rate(model="euro", currency="EUR")


def points(response):
    return [bar.point for bar in response.context["board"].timeline.chart().bars]


def test_a_change_and_a_projection(bot, ago, visit):
    for days, tokens in [(13, 2 * MILLION), (6, 3 * MILLION)]:
        with ago(days=days):
            bot.record(call(tokens))
    page = visit("?range=7d")
    assert [point.value for point in points(page)] == [3 * MILLION, 0, 0, 0, 0, 0, 0]
    assert "Up 50% on the 7 days before" in words(page) and "Larger calls" in words(page)
    assert "April, projected 9.66 USD" in words(page)
    assert "projected" not in words(visit("?start=2030-04-10&last=2030-04-10"))


def test_a_day_that_is_mostly_unknown_looks_it_and_is_not_compared(bot, ago, visit):
    with ago(days=1, hours=1):
        bot.record(call(MILLION))
    bot.record(call(100), *(call(None) for _ in range(500)))
    text = words(page := visit("?range=today"))
    assert "Down " not in text and "Not compared: 500 of 501 attempts not covered" in text
    assert "at least 100 Output: unknown" in text and "projected Unknown" in text
    assert len(visit(link(page, "500 of 501 attempts not covered")).context["rows"]) == 50
    for chart in ("cost", "tokens"):
        *_, yesterday, today = points(visit(f"?chart={chart}"))
        assert (yesterday.doubt, today.doubt, today.note[:10]) == ("", "much", "500 of 501")


def test_one_unknown_call_is_marked_and_keeps_the_headline_from_comparing(bot, ago, visit):
    with ago(days=1, hours=1):
        bot.record(call(MILLION))
    bot.record(call(None), *(call(MILLION) for _ in range(30)))
    page = visit("?range=today")
    assert (points(page)[12].doubt, points(page)[12].caption) == ("slight", "30.00* USD so far")
    assert "Up " not in words(
        page
    ) and "The known cost is up 2,900% on this time yesterday" in words(page)


def test_the_whole_page_follows_one_currency(bot, admin, visit):
    admin.put("/limits", currency="USD", monthlyBudget="50")
    bot.record(
        call(35 * MILLION), call(model="unpriced"), *(call(MILLION, model="euro") for _ in range(2))
    )
    dollars = visit()
    assert "35.00 USD Partial estimate 1 of 2 attempts covered" in words(dollars)
    euros = visit(link(dollars, "EUR 2.00"))
    assert "2.00 EUR Partial estimate 2 of 3 attempts covered" in words(euros)
    assert ("budget" in words(dollars), "budget" in words(euros)) == (True, False)
    [models] = euros.context["board"].breakdowns()
    assert [row.label for row in models.rows] == ["euro", "unpriced"]
    assert len(visit(link(euros, "Attempts")).context["rows"]) == 3
    assert "35.00 USD" in words(visit("?currency=JPY"))


def test_guilds_are_ranked_within_the_chosen_currency(bot, visit):
    bot.record(call(2 * MILLION, model="euro"), call(MILLION))
    create_guild("big", "Big", "test")
    set_rate("big")
    Api.with_new_key("big", "client").record(call(89 * MILLION))
    page = visit("/overview?utm_source=mail&page=9")
    assert [guild.id for guild, *_ in page.context["rows"]] == ["big", "tea"]
    assert [g.id for g, *_ in visit("/overview" + link(page, "EUR 2.00")).context["rows"]] == [
        "tea"
    ]


def test_only_a_dimension_with_several_values_has_a_card_and_divides_the_chart(bot, visit):
    bot.record(call(task="a", provider="x"), call(task="b", provider="y"), call(provider="y"))
    page = visit()
    assert [card.group for card in page.context["board"].breakdowns()] == ["task", "provider"]
    assert "by day and task" in words(page)
    assert visit(link(page, "No task")).context["board"].total.attempts == 1


@pytest.mark.parametrize(
    ("text", "models"),
    [
        ("2 with usage unknown", {"m", "unheard"}),
        ("3 with no rate", {"unpriced", "unheard"}),
        ("5 not covered", {"m", "unpriced", "unheard"}),
    ],
)
def test_each_count_of_a_problem_leads_to_its_attempts(bot, visit, text, models):
    partly = call(usage={"inputTokens": 1, "outputTokens": 1})
    bot.record(call(), call(None), partly, call(None, model="unheard"))
    bot.record(call(model="unpriced"), call(model="unpriced"))
    rows = visit(link(visit(), text)).context["rows"]
    assert (len(rows), {row.attempt.model for row in rows}) == (int(text[0]), models)


def test_the_warning_of_calls_that_never_reported_back_follows_the_filters(bot, ago, visit):
    with ago(minutes=11):
        lost, awaited = bot.dispatched(task="a"), bot.dispatched(task="a")
        bot.reserve(task="a")
    Attempt.objects.of("tea").filter(uuid=awaited["id"]).update(details={})
    bot.dispatched(task="a")
    bot.dispatched(task="b")
    assert "1 call left long ago" in words(page := visit("?task=a"))
    assert [str(row.attempt.uuid) for row in visit(link(page, "See which")).context["rows"]] == [
        lost["id"]
    ]
    for query in ("task=b", "outcome=success", "start=2030-04-15&last=2030-04-15"):
        assert "never reported back" not in words(visit(f"?{query}"))
    assert "still working on this call" in words(visit(f"attempts/{awaited['id']}"))


@pytest.mark.parametrize("path", ["", "attempts", "/overview"])
@pytest.mark.parametrize(
    ("query", "first", "last", "is_noted"),
    [
        ("start=2030-04-10&last=2030-04-10", "04-10", "04-10", False),
        ("range=custom&start=2030-04-10&end=2030-04-10", "04-10", "04-10", False),
        ("range=custom&start=2030-04-10&end=2030-04-12", "04-10", "04-11", False),
        ("start=2030-04-12&last=2030-04-10", "04-10", "04-12", False),
        ("range=custom&start=2030-04-01&end=2030-05-01", "04-01", "04-16", False),
        ("range=custom&start=2029-01-01&end=2030-02-01", "01-17", "01-31", True),
        ("start=2030-04-10&last=", "04-10", "04-16", False),
        ("range=7d&utm_source=x&range=7d&start=soon", "04-10", "04-16", False),
        ("range=custom&start=0001-01-01&end=0001-01-01", "03-18", "04-16", True),
        ("start=9999-12-31", "03-18", "04-16", True),
        ("range=year", "03-18", "04-16", True),
        ("range=today&outcome=fine&model=%00&chart=pie&hour=99&before=x", "04-16", "04-16", True),
    ],
)
def test_pages_forgive(bot, visit, path, query, first, last, is_noted):
    bot.record(call())
    filters = visit(f"{path}?{query}").context["filters"]
    assert (f"{filters.start:%m-%d}", f"{filters.last_day:%m-%d}", bool(filters.notes)) == (
        first,
        last,
        is_noted,
    )


def test_the_steps_stay_until_a_real_call_succeeds(provider, bot, admin):
    browser = browser_of(make_user("alice", "admin"))
    admin.ok("POST", "/credentials/jev/test")
    assert "Waiting" in browser.get("/g/tea/connect/first-call").text
    bot.record(call(outcome="failure"))
    assert "Make a call" in browser.get("/g/tea/").text
    bot.record(call())
    assert "Make a call" not in browser.get("/g/tea/").text
    assert "export OPENAI_BASE_URL=http://testserver/v1" in browser.get("/g/tea/setup").text


def test_an_optional_page_has_a_tab_once_it_is_used_or_turned_on(admin):
    browser = browser_of(make_user("alice", "admin"))

    def tabs():
        page = browser.get("/g/tea/keys").text
        return [name for name in ("Scans", "Self-hosting", "Receipts") if f">{name}</a>" in page]

    assert tabs() == [] and ">Receipts</a>" in browser.get("/g/tea/receipts").text
    browser.post("/g/tea/setup", {"page": ["receipts", "nonsense"]})
    assert tabs() == ["Receipts"]
    browser.post("/g/tea/setup")
    admin.ok("POST", "/scans", {"label": "Old", "ceiling": 10})
    admin.put("/cost/settings", teacherModel="m")
    assert tabs() == ["Scans", "Self-hosting"]


def test_what_changed_adds_up_as_it_is_shown(bot, ago, visit):
    with ago(days=1, hours=1):
        bot.record(call(1_004_000))
    bot.record(call(1_003_000), call(1_003_000))
    page = visit("?range=today")
    assert "1.00 2.01 +1.01" in words(page)
    [row] = page.context["board"].what_changed.rows
    assert [amount for _, amount, _ in row.causes] == ["+1.01", "\N{ALMOST EQUAL TO}0", "0.00"]


def test_an_amount_has_the_same_digits_all_over_the_page(bot, visit):
    bot.record(call(860_460))
    page = visit("?range=today")
    assert "Cost 0.8605 USD" in words(page) and "860,460 0.8605" in words(page)
    assert points(page)[12].caption == "0.8605 USD so far"


def test_cost_by_unit_is_partial_where_usage_is_unknown(bot, visit):
    bot.record(call(MILLION), call(None))
    assert "Used, at leastUSD Input tokens 1,000,000 1.00*" in words(visit())


def test_the_arithmetic_of_an_attempt_lines_up(bot, visit):
    set_rate(model="both", perMillion="2", outputPerMillion="2")
    bot.record(used(7004, 300, model="both"))
    text = words(visit(f"attempts/{Attempt.objects.of('tea').get().uuid}"))
    assert "per million0.014008" in text and "per million0.000600" in text
