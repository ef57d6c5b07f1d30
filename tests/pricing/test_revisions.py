from concurrent.futures import ThreadPoolExecutor

import pytest

from guilds.models import HOUSE, AuditRecord
from guilds.tenancy import ImmutableError
from pricing.models import Rate
from tests.support.cast import RATE_P, call, set_rate

EDIT = {
    "model": "m",
    "revision": 0,
    "currency": "usd",
    "perMillion": "0.042",
    "effectiveAt": "2020-01-01",
}


def put(admin, **changes):
    return admin.send("PUT", "/analytics/pricing", EDIT | changes)


def test_a_put_adds_an_audited_revision(admin):
    [item] = put(admin, note="List price", **RATE_P).json()["items"]
    assert (item["revision"], item["currency"], item["house"]) == (1, "USD", False)
    assert (item["effectiveAt"], item["cacheReadPerMillion"]) == ("2020-01-01T00:00:00.000Z", "0.3")
    assert item["tier"]["outputPerMillion"] == "22.5"
    assert admin.get("/analytics/pricing")["items"] == [item]
    record = AuditRecord.objects.of("tea").latest("pk")
    assert (record.actor, record.action) == ("key admin", "rate.revised")


def test_of_racing_edits_one_wins(admin):
    with ThreadPoolExecutor(6) as pool:
        statuses = list(pool.map(lambda n: put(admin, perMillion=str(n)).status_code, range(6)))
    assert sorted(statuses) == [200] + [409] * 5


@pytest.mark.parametrize(
    ("field", "value"),
    [
        *[
            ("perMillion", bad)
            for bad in (0.042, "-1", "1e3", "0.0000001", "1000000000", "1\n", "")
        ],
        ("currency", "dollars"),
        ("model", "x" * 201),
        ("model", "a\0b"),
        ("effectiveAt", "soon"),
        ("revision", -1),
        ("perMilion", "1"),
    ],
)
def test_a_bad_field_is_named(admin, field, value):
    response = put(admin, **{field: value})
    assert response.status_code == 400
    assert field in response.json()["detail"]


def test_the_revision_in_force_prices_an_attempt(bot, admin):
    def priced():
        [attempt] = bot.record(call(1000, provider="acme"))
        return attempt["pricingRevision"], attempt["costMicros"]

    assert priced() == (None, None)
    set_rate(perMillion="1", effectiveAt="2021-01-01")
    set_rate(perMillion="2", effectiveAt="2999-01-01")
    set_rate(perMillion="3", effectiveAt="2020-01-01")
    assert priced() == (1, "1000")
    set_rate(perMillion="4", effectiveAt="2021-01-01")
    assert priced() == (4, "4000")
    set_rate(perMillion="5", provider="acme")
    assert priced() == (1, "5000")
    costs = [item["costMicros"] for item in admin.get("/analytics/attempts")["items"]]
    assert sorted(costs, key=str) == ["1000", "4000", "5000", None]


def test_model_names_match_exactly(bot, admin):
    for price, model in enumerate(["jev", "Jev", "jev "], 1):
        set_rate(model=model, perMillion=str(price))
    recorded = bot.record(*(call(model=model) for model in ["jev", "Jev", "jev ", "jev-2026"]))
    assert [attempt["costMicros"] for attempt in recorded] == ["100", "200", "300", None]
    assert len(admin.get("/analytics/breakdown?group=model")["buckets"]) == 4
    assert admin.summary("model=Jev")["costMicros"] == "200"


def test_a_guild_inherits_house_rates_until_it_has_its_own(bot, admin):
    set_rate(HOUSE, perMillion="7")
    assert [item["house"] for item in admin.get("/analytics/pricing")["items"]] == [True]
    assert [(a["costMicros"], a["houseRate"]) for a in bot.record(call())] == [("700", True)]
    set_rate(perMillion="1")
    assert [item["house"] for item in admin.get("/analytics/pricing")["items"]] == [False]
    assert [(a["costMicros"], a["houseRate"]) for a in bot.record(call())] == [("100", False)]


def test_at_most_100_models_are_priced(admin):
    for number in range(100):
        set_rate(model=f"m{number}")
    assert put(admin).json()["error"] == "too_many_models"
    assert put(admin, model="m1", revision=1).status_code == 200


@pytest.mark.parametrize("table", [Rate, AuditRecord])
@pytest.mark.parametrize(
    "change",
    [
        lambda rows: rows.first().save(),
        lambda rows: rows.first().delete(),
        lambda rows: rows.update(guild_id="other"),
        lambda rows: rows.delete(),
        lambda rows: rows.bulk_update(list(rows), ["guild"]),
        lambda rows: rows.bulk_create(list(rows), update_conflicts=True),
        lambda rows: rows.model._base_manager.all().delete(),
    ],
)
def test_records_are_immutable(guild, table, change):
    set_rate()
    with pytest.raises(ImmutableError):
        change(table.objects.of("tea"))
