import json
import random
import signal
import time
from collections import Counter
from pathlib import Path

import pytest

from costledger.errors import Invalid
from tests.evaluations.conftest import comparison
from tests.offline.conftest import PRICE, read_json
from tests.support import provider as act
from tests.support.cast import attempts, command, line, set_rate, wait_for
from tests.support.processes import COSTLEDGER


def run_arguments(sandbox, *options, pace=""):
    return (
        "benchmark",
        "run",
        "--base-url",
        sandbox.base_url("jev", pace),
        "--authorize",
        *options,
    )


def run(sandbox, *options):
    return command(*run_arguments(sandbox, "--concurrency", 1, *options))


def tokens(count):
    return act.with_usage({"input_tokens": count, "output_tokens": 1})


@pytest.fixture
def offline(spawn, tmp_path):
    spawn.env |= {
        "DATABASE_URL": "postgres://127.0.0.1:1/none",
        "COSTLEDGER_DATA_DIR": str(tmp_path / "no-data"),
    }
    yield spawn
    assert not (tmp_path / "no-data").exists()


def test_a_paid_run_needs_its_own_key_and_authorization(offline, sandbox, prepare_text):
    prepare_text(3)
    unauthorized = offline.run("benchmark", "run", "--base-url", sandbox.url)
    keyless = offline.run(
        *run_arguments(sandbox), JEV_EVAL_API_KEY="", TYPESAFE_API_KEY="production"
    )
    for result, cause in [(unauthorized, "--authorize"), (keyless, "JEV_EVAL_API_KEY")]:
        assert (result.returncode, cause in result.stderr) == (2, True)
        assert result.stderr.startswith("This will make 3 calls")
    assert sandbox.seen == []
    assert offline.run("benchmark", "run", "--sandbox", JEV_EVAL_API_KEY="").stdout.startswith(
        "finished: 3"
    )


def test_kill_9_at_seeded_moments_pays_for_no_case_twice(
    offline, sandbox, prepare_text, run_folder
):
    prepare_text(120)
    chance, arguments = random.Random(8), run_arguments(sandbox, pace="delay=0.02")
    for _ in range(4):
        process, enough = (
            offline.start(*COSTLEDGER, *arguments),
            len(sandbox.seen) + chance.randint(2, 12),
        )
        wait_for(lambda enough=enough: len(sandbox.seen) >= enough)
        time.sleep(chance.random() / 100)
        offline.kill(process)
        with (run_folder / "journal.jsonl").open("ab") as journal:
            journal.write(b'{"record":"sent","id":"torn')
        with pytest.raises(Invalid, match="results are missing: text:"):
            command(*arguments)
        command("benchmark", "settle", "skip")
    command(*arguments)
    command("benchmark", "summarize")
    paid_for = Counter(asked.payload["state"] for asked in sandbox.seen)
    costs, report = (
        read_json(run_folder / "costs.json")["total"],
        read_json(run_folder / "report.json"),
    )
    assert set(paid_for.values()) == {1} and len(paid_for) <= costs["attempts"] == 120
    assert costs["pending"] <= report["skipped"] <= 16


def test_paying_again_takes_the_users_word_and_one_writer_at_a_time(offline, sandbox, prepare_text):
    prepare_text(1)
    sandbox.script(gate := act.Gate())
    process = offline.start(*COSTLEDGER, *run_arguments(sandbox))
    assert gate.reached.wait(30)
    for second in (run_arguments(sandbox), ("benchmark", "settle", "skip")):
        with pytest.raises(Invalid, match="Another process"):
            command(*second)
    offline.kill(process)
    command("benchmark", "settle", "pay-again", "text:0")
    assert run(sandbox).startswith("finished") and run(sandbox).startswith("finished")
    assert len(sandbox.seen) == 2


@pytest.mark.parametrize("state", ["stop_file", "interrupted"])
def test_stopping_lets_the_case_in_flight_finish(offline, sandbox, prepare_text, run_folder, state):
    prepare_text(5)
    sandbox.script(None, gate := act.Gate())
    process = offline.start(*COSTLEDGER, *run_arguments(sandbox, "--concurrency", 1))
    assert gate.reached.wait(30)
    (run_folder / "STOP").touch() if state == "stop_file" else process.send_signal(signal.SIGINT)
    gate.open()
    assert process.wait(30) == 0
    status = read_json(run_folder / "status.json")
    assert (status["state"], status["done"], status["pending"]) == (state, 2, 0)
    (run_folder / "STOP").unlink(missing_ok=True)
    run(sandbox)
    assert len(sandbox.seen) == 5


@pytest.mark.parametrize(
    ("option", "state"),
    [
        (("--max-attempts", 3), "attempt_limit"),
        (("--max-input-tokens", 900), "token_limit"),
        (("--max-spend", "0.000039"), "spend_limit"),
    ],
)
def test_it_stops_at_its_bounds(sandbox, prepare_text, run_folder, option, state):
    prepare_text(9)
    (run_folder / "pricing.json").write_text(json.dumps(PRICE))
    sandbox.script(*[tokens(300)] * 9)
    assert (
        run(sandbox, *option)
        == run(sandbox, *option)
        == f"{state}: 3 cases done. Estimated cost: 0.000039 USD.\n"
    )


def test_a_rejected_key_stops_the_run_and_uses_up_no_case(sandbox, prepare_text):
    prepare_text(3)
    sandbox.script(act.reply({}, 401))
    with pytest.raises(SystemExit):
        run(sandbox)
    assert (run(sandbox)[:11], len(sandbox.seen)) == ("finished: 3", 4)


def test_it_resumes_only_what_it_began(sandbox, prepare_text, run_folder):
    prepare_text(2)
    run(sandbox, "--max-attempts", 1)
    with pytest.raises(Invalid, match="depend on its manifest"):
        prepare_text(3)
    pinned = read_json(run_folder / "run.json")
    for name in ("manifest", "version of costledger", "version of httpx"):
        (run_folder / "run.json").write_text(json.dumps(pinned | {name: "other"}))
        with pytest.raises(Invalid, match=f"have changed: {name}\\."):
            run(sandbox)
    (run_folder / "pricing.json").write_text(json.dumps(PRICE | {"model": "other"}))
    with pytest.raises(Invalid, match="prices other, but the run uses jev-latest"):
        run(sandbox)


def test_the_same_attempts_cost_the_same_as_in_the_ledger(
    sdks, provider, admin, prepare_text, run_folder
):
    def price_at(amount):
        (run_folder / "pricing.json").write_text(
            json.dumps(PRICE | {"perMillion": amount, "source": "List"})
        )

    with_usage = act.reply({"usage": {"input_tokens": 250}}, 529, **{"retry-after-ms": "1"})
    before = [
        tokens(300),
        tokens(11),
        with_usage,
        act.reply({}, 500, **{"retry-after-ms": "1"}),
        tokens(12),
        act.with_usage({}),
    ]

    async def last_at_the_old_price(asked):
        price_at("0.5")
        asked.usage = {"input_tokens": 77}

    prepare_text(6)
    price_at("0.042")
    provider.script(*before, last_at_the_old_price, tokens(301))
    run(provider)
    command("benchmark", "summarize")

    provider.script(*before, tokens(77), tokens(301))
    for amount, calls in [("0.042", 5), ("0.5", 1)]:
        set_rate(model="jev-latest", perMillion=amount)
        for _ in range(calls):
            sdks.ask_jev()
    here, ledger = read_json(run_folder / "costs.json")["total"], admin.summary()
    assert (
        here["estimates"][0]["costMicros"] == ledger["costMicros"] == str(13 + 0 + 11 + 1 + 3 + 151)
    )
    for name in ("attempts", "unknownUsage", "covered", "inputTokens"):
        assert here[name] == ledger[name]
    assert here["partial"] and len(attempts()) == 8


def test_the_summary_scores_labels_and_keeps_a_later_price_apart(sandbox, prepare_text, run_folder):
    async def flag_the_first_three(asked):
        flagged = int(asked.payload["state"].split()[-1]) < 3
        answer = {"flagged": {"type": "noul", "noul": float(flagged)}}
        return await act.altered(answers=answer, usage={"input_tokens": 1000})(asked)

    prepare_text(4)
    sandbox.script(*[flag_the_first_three] * 4)
    run(sandbox, "--max-attempts", 1)
    recorded = (run_folder / "journal.jsonl").read_bytes()
    (run_folder / "pricing.json").write_text(json.dumps(PRICE))
    run(sandbox)
    text = command("benchmark", "summarize")
    scores, costs = (
        read_json(run_folder / "report.json")["scores"]["text"],
        read_json(run_folder / "costs.json"),
    )
    assert (scores["precision"], scores["recall"]) == (1 / 3, 1 / 2)
    assert costs["byModality"]["text"]["estimates"] == [
        {"currency": "USD", "costMicros": "126", "perThousandCasesMicros": "31500"}
    ]
    assert costs["total"]["retrospectiveEstimates"] == [{"currency": "USD", "costMicros": "42"}]
    assert all(part in text for part in ("33.3%", "(partial)", "Retrospective", "proxies"))
    assert (run_folder / "journal.jsonl").read_bytes().startswith(recorded)


def test_evaluate_keeps_every_attempt_when_a_later_comparison_fails(sandbox, monkeypatch):
    cases = [
        {"id": "a", "comparisons": [comparison(verify=True), comparison(), comparison("Second")]}
    ]
    Path("cases.json").write_text(json.dumps(cases, indent=2))
    monkeypatch.setenv(
        "JEV_EVAL_PRICING", json.dumps(PRICE | {"revision": 0, "effectiveAt": "2020-01-01"})
    )
    sandbox.script(
        act.reply({}, 529), tokens(300), tokens(300), act.reply({"detail": "the secret text"}, 400)
    )
    for _ in range(2):
        with pytest.raises(SystemExit):
            command("evaluate", "cases.json", "--base-url", sandbox.url, "--authorize")
    text = Path("evaluation-results.json").read_text()
    [case] = json.loads(text)["cases"]
    listed = [
        (a["error"], a["retry"], a["verification"], a["estimatedCostMicros"])
        for a in case["attempts"]
    ]
    assert listed == [
        ("http_529", 0, False, None),
        (None, 1, False, "13"),
        (None, 0, True, "13"),
        ("http_400", 0, False, None),
    ]
    assert (case["status"], len(case["comparisons"]), len(sandbox.seen)) == ("failed", 3, 4)
    assert "secret" not in text and "An estimate" in text


def test_evaluate_sends_only_the_cases_that_are_new(sandbox):
    for names in ("ab", "bca"):
        lines = [json.dumps({"id": name, "comparisons": [comparison(name)]}) for name in names]
        Path("cases.jsonl").write_text("\n\n".join(lines))
        command("evaluate", "cases.jsonl", "--base-url", sandbox.url, "--authorize")
    assert sorted(asked.payload["state"] for asked in sandbox.seen) == ["a", "b", "c"]
    assert [case["id"] for case in read_json(Path("evaluation-results.json"))["cases"]] == list(
        "bca"
    )


@pytest.mark.parametrize(("first_reply", "sent"), [(act.hang_up, 1), (act.reply({}, 429), 2)])
def test_a_case_cut_short_is_sent_again_only_if_it_was_never_billed(
    sandbox, prepare_text, first_reply, sent
):
    prepare_text(1)
    sandbox.script(first_reply)
    assert run(sandbox, "--max-attempts", 1).startswith("attempt_limit")
    run(sandbox)
    assert len(sandbox.seen) == sent


def test_a_runs_price_may_have_lines(sandbox, monkeypatch):
    Path("cases.json").write_text(json.dumps([{"id": "a", "comparisons": [comparison()]}]))
    lines = [line("requests", "0.001"), line("inputTokens", "2", above=100)]
    monkeypatch.setenv("JEV_EVAL_PRICING", json.dumps(PRICE | {"lines": lines}))
    sandbox.script(tokens(300))
    command("evaluate", "cases.json", "--base-url", sandbox.url, "--authorize")
    [attempt] = read_json(Path("evaluation-results.json"))["cases"][0]["attempts"]
    assert (attempt["estimatedCostMicros"], attempt["gaps"]) == ("1600", [])
    assert attempt["lines"][-1] == {"unit": "requests", "quantity": 1, "price": "0.001", "per": 1}
