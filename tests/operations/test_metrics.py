from datetime import timedelta

import time_machine
from django.test import Client
from prometheus_client.parser import text_string_to_metric_families

from costledger import clock
from tests.evaluations.conftest import evaluation
from tests.support.cast import call, failing_commits, wait_for


def test_failures_pending_age_and_queue_depth(bot, provider, settings):
    settings.METRICS_TOKEN = "a token for the scraper"

    def scrape():
        text = (
            Client()
            .get("/metrics", headers={"Authorization": "Bearer a token for the scraper"})
            .text
        )
        families = text_string_to_metric_families(text)
        return {
            (s.name, *s.labels.values()): s.value for family in families for s in family.samples
        }

    with time_machine.travel(clock.now() - timedelta(seconds=500)):
        bot.dispatched()
    bot.ok("POST", "/evaluations", evaluation())
    with failing_commits():
        bot.send("POST", "/attempts/record", {"items": [call(), call()]})
    wait_for(lambda: scrape()["costledger_accounting_failures_total",] >= 2)
    assert 499 < scrape()["costledger_oldest_pending_attempt_seconds",] < 560
    assert scrape()["costledger_evaluations", "queued"] == 1
