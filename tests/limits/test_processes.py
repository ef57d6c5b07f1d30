"""Two real servers on one database."""

import json
from concurrent.futures import ThreadPoolExecutor
from itertools import cycle

import httpx

from attempts.limits import status
from attempts.protocols.jev import max_input_tokens
from guilds.models import HOUSE
from tests.support import provider as act
from tests.support.cast import Api, attempts, command, connect_providers, set_rate, wait_for
from tests.support.sdks import Sdks

BODY = b'{"model": "m", "max_tokens": 100}'
WORST_CASE_MICROS = max_input_tokens(BODY) + 2 * 100


def admitted_of_100(servers, api, provider):
    """The provider answers nobody until every call has been admitted or refused."""
    provider.reset()
    provider.script(*[gate := act.Gate()] * 100)
    headers = api.headers | {"X-Costledger-Guild": "tea"}
    with (
        httpx.Client(headers=headers, timeout=60, limits=httpx.Limits()) as client,
        ThreadPoolExecutor(100) as pool,
    ):
        urls = [
            f"{server.url}/p/openai/v1/chat/completions"
            for server, _ in zip(cycle(servers), range(100))
        ]
        calls = [pool.submit(client.post, url, content=BODY) for url in urls]
        wait_for(lambda: sum(each.done() for each in calls) + len(provider.seen) == 100)
        gate.open()
        statuses = [each.result().status_code for each in calls]
    assert statuses.count(200) == 100 - statuses.count(429) == len(provider.seen)
    return len(provider.seen)


def test_of_100_calls_at_once_exactly_ten_go_out(spawn, provider):
    servers = [spawn.serve(), spawn.serve()]
    budget = {"currency": "USD", "dailyBudget": f"{10 * WORST_CASE_MICROS / 1e6:.6f}"}

    command("limits", "tea", "--set", json.dumps(budget))
    assert admitted_of_100(servers, Api.with_new_key("tea", "client", "a"), provider) == 10
    command("limits", "tea", "--set", '{"dailyBudget": null, "dailyAttempts": 20}')
    assert admitted_of_100(servers, Api.with_new_key("tea", "client", "b"), provider) == 10
    command("limits", "tea", "--set", '{"dailyAttempts": null}')

    for name, limits in [("c", budget), ("d", {"inFlight": 10})]:
        api = Api.with_new_key("tea", "client", name)
        command("limits", "tea", "--key", name, "--set", json.dumps(limits))
        assert admitted_of_100(servers, api, provider) == 10

    connect_providers(HOUSE, provider)
    set_rate(HOUSE, perMillion="1", outputPerMillion="2")
    command("credential", "remove", "tea", "openai")
    command("limits", "--house", "--set", json.dumps(budget))
    assert admitted_of_100(servers, Api.service("tea"), provider) == 10


def test_counts_survive_kill_9(spawn, provider, bot, admin):
    admin.put("/limits", dailyAttempts=2, currency="USD", dailyBudget="1")
    server = spawn.serve()
    provider.script(None, gate := act.Gate())
    cost = int(Sdks(server.url, bot.key).post().headers["x-costledger-cost-micros"])
    with ThreadPoolExecutor() as pool:
        pool.submit(Sdks(server.url, bot.key).post)
        assert gate.reached.wait(30)
        spawn.kill(server)
    assert Sdks(spawn.serve().url, bot.key).post().headers["x-costledger-error"] == "quota_exceeded"
    finished, pending = attempts()
    assert (finished.cost_micros, pending.outcome, pending.input_tokens) == (
        cost,
        "dispatching",
        None,
    )
    assert [(each.spent, each.held) for each in status.gauges("tea")] == [
        (2, 0),
        (cost, pending.hold_micros),
    ]
