import json
import sys
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from fractions import Fraction
from itertools import permutations

import pytest
import time_machine
from hypothesis import given
from hypothesis import strategies as st

from attempts.hosting.models import GpuInterval
from attempts.limits.models import Event
from costledger import clock
from costledger.errors import Invalid
from reports.hosting import uptime
from reports.hosting.uptime import Span
from reports.hosting.verdict import Facts, explain, recommend
from tests.hosting.conftest import by, serve
from tests.support.cast import command, new_id, set_rate

START = datetime(2030, 3, 1, tzinfo=UTC)


def at(**delta):
    return clock.format_time(START + timedelta(**delta))


def reference_lines():
    """The reference totals: each request's tokens are whole, so some take one more than others."""
    for number in range(20_000):
        same, time = {"correlationId": new_id()}, at(seconds=number * 43)
        if number < 15_848:
            calls = [by("student", 54 + (number < 5568), 10)]
        else:
            calls = [by("shadow", 1545, 0), by("teacher", 1507 + (number - 15_848 < 2936), 0)]
        yield from ({"attempt": each | same | {"startedAt": time}} for each in calls)
        yield {
            "request": same | {"servedBy": "student" if len(calls) == 1 else "teacher", "at": time}
        }


def test_the_reference_figures(router, admin, tmp_path):
    (tmp_path / "ledger.jsonl").write_text("\n".join(map(json.dumps, reference_lines())))
    with time_machine.travel(START + timedelta(days=10, milliseconds=-1), tick=False):
        command("backfill", "tea", tmp_path / "ledger.jsonl")
        command("cost", "endpoint", "tea", "up", "--at", at(), "--per-hour", "1.55")
        training = ("--start", at(days=1), "--end", at(days=1, hours=1.34), "--per-hour", "1.55")
        command("cost", "record", "tea", "training_job", *training)
        report, cheaper = admin.get("/cost?days=10"), admin.get("/cost?days=10&perHour=1.35")
        assert json.loads(command("cost", "report", "tea", "--days", "10", "--json")) == report
        text, stats = command("cost", "report", "tea", "--days", "10"), admin.get("/stats?days=10")

    def units(*amounts):
        return [round(int(micros) / 1e6, 2) for micros in amounts]

    assert (report["requests"], report["studentServed"], report["endpointHours"]) == (
        20_000,
        15_848,
        240,
    )
    assert units(report["baselineMicros"], report["teacherMicros"]) == [21.86, 6.26]
    assert units(*report["perToken"].values(), *report["gpuHours"].values()) == [
        6.74,
        15.12,
        380.34,
        -358.48,
    ]
    assert (round(report["breakEven"]), round(report["observed"])) == (1575, 66)
    assert units(cheaper["endpointMicros"]) == [324]
    assert [report["crossover"], cheaper["breakEven"], cheaper["crossover"]] == pytest.approx(
        [51_500, 1370, 44_900], rel=0.005
    )
    assert (
        report["recommendation"]
        == cheaper["recommendation"]
        == stats["recommendation"]
        == "hosted_fallback"
    )
    assert (report["warnings"], len(report["daily"])) == ([], 10)
    assert (
        "does not pay at this volume" in report["explanation"]
        and "untuned" in report["explanation"]
    )
    assert "-358.48" in text and "unverified list prices" in text


# Break-even is 100 answers an hour, and the crossover 1,000.
BUSY = Facts(
    "USD", Fraction(10), Fraction(0), Fraction(1000), 10_000, 10_000, 100_000, Fraction(10_000), 5
)


@pytest.mark.parametrize(
    ("changes", "recommendation", "words"),
    [
        ({"endpoint_hours": Fraction(0)}, "insufficient_data", "No endpoint uptime"),
        ({}, "self_host", "Self-hosting pays"),
        ({"idle_hours": Fraction(6)}, "self_host", "idle for 6 of its 10 hours"),
        ({"idle_hours": Fraction(6), "served_while_up": 9999}, "scale_to_zero", "idle for 6"),
        ({"student_served": 0, "served_while_up": 0}, "insufficient_data", "served no request"),
        (
            {"served_while_up": 9999},
            "hosted_fallback",
            "beats the teacher, but the fallback is cheaper",
        ),
        ({"served_while_up": 999}, "hosted_fallback", "does not pay at this volume"),
        ({"avoided": -1}, "scale_to_zero", "not the teacher"),
        ({"hosted": None}, "insufficient_data", "missing"),
    ],
)
def test_each_line_of_the_recommendation(changes, recommendation, words):
    facts = replace(BUSY, **changes)
    assert (recommend(facts), words in explain(facts)) == (recommendation, True)


amounts = st.integers(0, 10**7)


@given(
    st.builds(
        Facts,
        st.just("USD"),
        *[st.fractions(0, 100)] * 2,
        st.none() | st.fractions(0, 1000),
        *[amounts] * 2,
        st.none() | st.integers(-(10**9), 10**9),
        st.none() | amounts.map(Fraction),
        st.integers(-(10**9), -1),
    )
    | st.builds(lambda loss: replace(BUSY, gpu_savings=loss), st.integers(-(10**9), -1))
)
def test_the_explanation_never_says_it_pays_while_gpu_hours_lose(facts):
    text = explain(facts)
    assert "pays" not in text and ("lost" in text or not facts.endpoint_hours)


@given(st.lists(st.tuples(st.integers(0, 300), st.integers(0, 200), st.integers(0, 5)), max_size=8))
def test_merging_agrees_with_counting_minutes(given_spans):
    minute = timedelta(minutes=1)
    hours = uptime.by_hour(
        Span(START + a * minute, START + (a + n) * minute, r) for a, n, r in given_spans
    )
    for hour in range(9):
        covering = [
            [r for a, n, r in given_spans if a <= m < a + n]
            for m in range(hour * 60, hour * 60 + 60)
        ]
        rates, billed = (
            [max(each) for each in covering if each],
            hours.get(START + hour * uptime.HOUR, uptime.Billed()),
        )
        assert (billed.hours, billed.micros) == (Fraction(len(rates), 60), Fraction(sum(rates), 60))


def test_changing_a_setting_reprices_no_history(router, admin):
    def history():
        report = admin.get("/cost")
        return [
            report[name]
            for name in ("baselineMicros", "perToken", "gpuHours", "breakEven", "daily")
        ]

    with time_machine.travel(START + timedelta(hours=5), tick=False):
        admin.put("/cost/settings", endpointPerHour="2", gpus=2)
        admin.ok("POST", "/cost/endpoint", {"state": "up", "at": at()})
        serve(router, "student", by("student"))
        before = history()
        models = st.sampled_from(["teacher", "fallback", "unpriced", None])

        @given(
            models,
            models,
            st.integers(0, 1000),
            st.integers(1, 1024),
            st.sampled_from(["per_token", "gpu_hours"]),
        )
        def check(teacher, fallback, price, gpus, headline):
            changes = {"endpointPerHour": str(price), "gpus": gpus, "headline": headline}
            admin.put("/cost/settings", teacherModel=teacher, fallbackModel=fallback, **changes)
            assert history() == before

        set_rate(model="teacher", perMillion="50", outputPerMillion="50")
        command("receipt", "terms", "tea", "--reasoning-tokens", "9")
        check()
    assert before[2]["totalMicros"] == str(5 * 4_000_000 + 84)


def test_with_no_settings_the_report_says_what_is_missing(bot, admin):
    serve(bot, "student", by("student"))
    report = admin.get("/cost")
    assert (report["baselineMicros"], report["perToken"]["savingsMicros"], report["partial"]) == (
        None,
        None,
        True,
    )
    assert all(
        word in str(report["warnings"])
        for word in ("teacher", "fallback", "GPU price", "no recorded uptime")
    )


def test_intervals(router, admin):
    def endpoint(state, **fields):
        return admin.send("POST", "/cost/endpoint", {"state": state} | fields)

    with time_machine.travel(START + timedelta(hours=14), tick=False):
        assert endpoint("up").json()["error"] == "rate_not_configured"
        for bad in ({"at": at(days=1)}, {"gpus": 0}, {"perHour": "1001"}):
            assert endpoint("up", **{"perHour": "1"} | bad).status_code == 400
        for hour, price in [(0, "1"), (1, "1"), (2, "3")]:
            endpoint("up", at=at(hours=hour), perHour=price, source="deploy.sh")
        assert [len(endpoint("down", at=at(hours=3)).json()["items"]) for _ in range(2)] == [1, 0]
        GpuInterval(
            guild_id="tea", kind="eval_job", started_at=START, per_hour_micros=10, gpus=1
        ).save()
        assert "has been open since" in str(admin.get("/cost")["warnings"])
        command("cost", "close", "tea", "eval_job", "--at", at(hours=1))
        report = admin.get("/cost")
    assert (report["endpointMicros"], report["jobMicros"], report["warnings"]) == (
        "5000000",
        "10",
        [],
    )
    assert Event.objects.of("tea").earliest("pk").message.endswith("by key admin (deploy.sh).")


@pytest.mark.parametrize("order", list(permutations(range(4))), ids=str)
def test_ups_and_downs_can_arrive_in_any_order(admin, order):
    switches = [("up", 0), ("down", 2), ("up", 4), ("down", 9)]
    with time_machine.travel(START + timedelta(hours=12), tick=False):
        for state, hour in (switches[index] for index in order):
            admin.ok(
                "POST", "/cost/endpoint", {"state": state, "at": at(hours=hour), "perHour": "1"}
            )
        assert admin.get("/cost")["endpointHours"] == 7


def test_an_audit_after_its_backfilled_request_is_unsettled(router, admin, tmp_path):
    same, day = {"correlationId": new_id()}, clock.today() - 3 * clock.DAY
    lines = [
        {"attempt": by("student", startedAt=str(day), **same)},
        {"request": same | {"servedBy": "student", "at": str(day)}},
        {"attempt": by("audit", startedAt=str(day + clock.DAY), **same)},
    ]
    (tmp_path / "late.jsonl").write_text("\n".join(map(json.dumps, lines)))
    command("backfill", "tea", tmp_path / "late.jsonl")
    assert (admin.get("/cost")["baselineMicros"], admin.get("/cost")["teacherMicros"]) == (
        "2200",
        "1300",
    )


def test_a_job_is_timed_and_its_status_passed_on(guild, spawn):
    job = ("cost", "job", "tea", "training_job", "--per-hour", "2")
    work = ("--", sys.executable, "-c", "import time; time.sleep(0.2); print('ran'); exit(3)")
    assert spawn.run(*job, *work).returncode == 3
    down = {"DATABASE_URL": "postgres://127.0.0.1:1/down"}
    strict, lenient = (
        spawn.run(*job, *work, **down),
        spawn.run(*job, "--best-effort", *work, **down),
    )
    assert [(each.returncode, each.stdout) for each in (strict, lenient)] == [(2, ""), (3, "ran\n")]
    deploy = spawn.run("cost", "endpoint", "tea", "up", "--per-hour", "2", "--best-effort", **down)
    assert deploy.returncode == 0
    assert spawn.run("cost", "job", "typo", "eval_job", "--best-effort", *work).stdout == "ran\n"
    for printed in (lenient, deploy):
        command(*printed.stderr.splitlines()[-1].split()[1:])
    *jobs, endpoint = GpuInterval.objects.of("tea").order_by("pk")
    assert [each.ended_at - each.started_at >= timedelta(seconds=0.2) for each in jobs] == [
        True,
        True,
    ]
    assert (endpoint.kind, endpoint.ended_at) == ("student_endpoint", None)


def test_simulate_is_seeded_labelled_and_keeps_out_of_real_guilds(guild):
    def simulate(guild_id, seed):
        command(
            "simulate",
            guild_id,
            "--days",
            3,
            "--requests",
            600,
            "--seed",
            seed,
            "--endpoint-hours",
            12,
        )
        return json.loads(command("cost", "report", guild_id, "--json"))

    with time_machine.travel(START + timedelta(hours=23), tick=False):
        first = simulate("a", 1)
        assert first == simulate("b", 1) != simulate("c", 2)
        assert command("verify").startswith("ok")
        with pytest.raises(Invalid, match="real guild"):
            simulate("tea", 1)
    assert (first["requests"], first["endpointHours"], first["warnings"]) == (600, 36, [])
    assert first["explanation"].startswith("Simulated data") and 0.5 < first["jobHours"] < 0.53
