"""Imports into rates that already have a history."""

import json
from datetime import UTC, datetime

import pytest

from costledger import clock
from costledger.errors import Invalid
from pricing.rates.book import RateBook
from tests.pricing.test_withdrawals import LATER, cost
from tests.support.cast import call, command, set_rate

HEADER = "model,currency,perMillion,effectiveAt\n"


@pytest.fixture
def load(guild, tmp_path):
    def load(content, *arguments, name="prices.csv"):
        (tmp_path / name).write_text(content)
        return command("import_rates", "tea", tmp_path / name, *arguments)

    return load


def scheduled():
    rates = RateBook("tea").timeline("m", "").scheduled(clock.now())
    return [(f"{rate.effective_at:%F}", rate.written.per_million) for rate in rates]


def sheet(*days):
    later = [{"constraint": {"start_date": day}, "prices": {"input_mtok": 2}} for day in days]
    return json.dumps(
        [{"id": "v", "models": [{"id": "m", "prices": [{"prices": {"input_mtok": 1}}, *later]}]}]
    )


def test_a_public_sheet_moves_and_calls_off_what_it_scheduled(load):
    load(sheet(LATER), "--model", "m")
    set_rate(perMillion="9", effectiveAt="2998-01-01")
    load(sheet("2999-06-01"), "--model", "m", name="newer.json")
    assert scheduled() == [("2998-01-01", "9"), ("2999-06-01", "2")]
    assert "would withdraw\tm" in load(sheet(), "--model", "m", "--dry-run")
    assert len(scheduled()) == 2
    assert "withdrawn\tm\tUSD per million: input 2; from 2999-06-01" in load(
        sheet(), "--model", "m"
    )
    assert scheduled() == [("2998-01-01", "9")]


def test_a_file_calls_off_only_what_a_file_of_its_name_scheduled(load):
    load(f"{HEADER}m,USD,1,\nm,USD,2,{LATER}\n")
    load(f"{HEADER}m,USD,1.5,\n", name="today.csv")
    assert scheduled() == [(LATER, "2")]
    load(f"{HEADER}m,USD,1.5,\n")
    assert scheduled() == []


@pytest.mark.parametrize(("later", "micros"), [("replace", 2500), ("keep", 25_000)])
def test_a_price_dated_before_a_later_revision_needs_a_decision(load, admin, later, micros):
    set_rate(perMillion="25", effectiveAt="2021-01-01")
    fix = f"{HEADER}m,USD,2.5,2020-01-01\n"
    with pytest.raises(Invalid, match=r"would not be in force: revision 1 .* --later replace"):
        load(fix)
    load(fix, "--later", later)
    assert cost(admin) == micros
    assert load(fix).startswith("unchanged")
    load(fix, "--later", "replace")
    assert cost(admin) == 2500


def test_history_before_the_files_own_latest_price_needs_none(load, admin):
    set_rate(perMillion="25", effectiveAt="2021-01-01")
    load(f"{HEADER}m,USD,1,2020-01-01\nm,USD,3,2022-01-01\n")
    assert cost(admin) == 3000


def test_the_minute_that_pages_show_corrects_that_revision(load, admin):
    set_rate(perMillion="25", effectiveAt="2021-01-01T09:30:41.5")
    fix = f"{HEADER}m,USD,2.5,2021-01-01 09:30\n"
    assert [load(fix).split()[0] for _ in range(2)] == ["added", "unchanged"]
    in_force = RateBook("tea").timeline("m", "").at(clock.now())
    assert in_force.effective_at == datetime(2021, 1, 1, 9, 30, 41, 500_000, UTC)
    assert cost(admin) == 2500


def test_a_retired_rate_is_imported_afresh(load, admin):
    load(f"{HEADER}m,USD,1,2020-01-01\n")
    command("rates", "retire", "tea", "m")
    assert load(f"{HEADER}m,USD,1,2020-01-01\n").startswith("added")
    assert cost(admin) == 1000


def test_a_provider_is_spelled_as_calls_spell_it(load, admin):
    admin.record(call(provider="openai"))
    load("model,provider,currency,perMillion\nm,OpenAI,USD,2\n")
    assert cost(admin, provider="openai") == 2000
