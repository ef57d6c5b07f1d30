"""Celery's way in. Each task finds its work in the database, so any of them can run twice."""

from attempts import retention
from attempts.evaluations import store, worker
from attempts.limits import alerts
from costledger.celery import app
from guilds import directory


@app.task
def run_evaluations() -> None:
    worker.run_due_evaluations()


@app.task
def deliver_alerts() -> None:
    alerts.deliver_due_events()


@app.task
def purge() -> None:
    store.sweep()
    directory.purge_deleted_guilds()


@app.task
def clean_up() -> None:
    retention.clean_up()
