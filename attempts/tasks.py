"""Celery's way in. Each task finds its work in the database, so any of them can run twice."""

from celery import signals

from attempts import retention
from attempts.alerts import delivery
from attempts.calls import awaited, crashes, local_journal
from attempts.evaluations import store, worker
from costledger.celery import app, is_stopping, one_at_a_time
from guilds import directory


@app.task
def run_evaluations() -> None:
    worker.run_due_evaluations(is_stopping)


@app.task
@one_at_a_time
def deliver_alerts() -> None:
    delivery.deliver_due_events(is_stopping)


@app.task
def check_awaited_work() -> None:
    awaited.check_due_work()


@app.task
@one_at_a_time
def shrink_holds() -> None:
    crashes.shrink_overdue_holds()


@app.task
@one_at_a_time
def purge() -> None:
    store.sweep()
    directory.purge_deleted_guilds()


@app.task
@one_at_a_time
def clean_up() -> None:
    retention.clean_up()


@signals.task_prerun.connect
def _replay_the_local_journal(**_: object) -> None:
    local_journal.start_replaying()
