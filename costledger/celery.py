"""The Celery app: `celery -A costledger worker` and `celery -A costledger beat`."""

import gc
import logging
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import wraps
from typing import Any

from celery import Celery, signals
from celery.schedules import crontab
from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from django.db import InterfaceError, OperationalError, close_old_connections, connection

from costledger import keyring
from costledger.cli.terminal import exit_with_error
from costledger.db import patience
from costledger.http import open_files

logger = logging.getLogger(__name__)

_SCHEDULE = {
    "attempts.tasks.run_evaluations": 2,
    "attempts.tasks.deliver_alerts": 5,
    "attempts.tasks.check_awaited_work": 5,
    "attempts.tasks.shrink_holds": 15,
    "attempts.tasks.purge": 60,
    "attempts.tasks.clean_up": crontab(minute=40),
    "pricing.tasks.update_prices": crontab(hour=3, minute=20),
    "reports.tasks.seal_receipts": crontab(minute="6-59/10"),
}


def _configuration() -> dict[str, Any]:
    configuration = {
        "broker_url": settings.REDIS_URL,
        "broker_connection_max_retries": None,
        "task_ignore_result": True,
        "task_default_queue": "costledger",
        "worker_pool": "threads",
        "worker_concurrency": 16,  # More than there are tasks, each of which holds one at most.
        "worker_prefetch_multiplier": 0,  # No limit: a message only says to look for work.
        "worker_enable_remote_control": bool(settings.REDIS_URL),
        "beat_scheduler": "celery.beat:Scheduler",  # The default one writes a schedule file.
        "beat_schedule": {
            task: {"task": task, "schedule": when, "options": {"expires": 60}}
            for task, when in _SCHEDULE.items()
        },
        "CELERY_DB_REUSE_MAX": sys.maxsize,  # Otherwise each task would reconnect.
    }
    if settings.REDIS_URL:
        options = settings.REDIS_TIMEOUTS | {
            # A lost message does no harm, and kombu's attempt to put unacknowledged ones back
            # can kill a worker when Redis dies.
            "ack_emulation": False,
            "max_retries": 0,  # For senders. Workers reconnect for ever.
        }
        return configuration | {"broker_transport_options": options}
    folder = str(keyring.data_folder("broker"))
    return configuration | {
        "broker_url": "filesystem://localhost",
        "broker_transport": "costledger.runtime.broker:Transport",
        "broker_transport_options": {
            "data_folder_in": folder,
            "data_folder_out": folder,
            "polling_interval": 0.05,
        },
    }


app = Celery("costledger")
app.add_defaults(_configuration)
app.autodiscover_tasks(["pricing", "attempts", "reports"])


def one_at_a_time(task: Callable[[], None]) -> Callable[[], None]:
    """Skip a task that this process is still running, so that slow runs cannot fill the pool."""
    running = threading.Lock()

    @wraps(task)
    def run_unless_running() -> None:
        if running.acquire(blocking=False):
            try:
                task()
            finally:
                running.release()

    return run_unless_running


def is_stopping() -> bool:
    """Whether the worker is shutting down. It waits for its tasks, which must take on no more."""
    from celery.worker import state

    return state.should_stop is not None or state.should_terminate is not None


@signals.setup_logging.connect
def _keep_djangos_logging(**_: Any) -> None:
    """Celery leaves logging alone once this signal has a receiver."""


@signals.task_prerun.connect
def _prepare_connection(**_: Any) -> None:
    patience.adopt(patience.TASK)
    close_old_connections()


@signals.worker_init.connect
def _raise_open_file_limit(**_: Any) -> None:
    open_files.raise_limit()  # Each evaluation in flight has a connection.


@signals.worker_init.connect
@signals.beat_init.connect
def _check_deployment(**_: Any) -> None:
    """Celery would log any other error and go on, with the keys and the schema unchecked."""
    from costledger.runtime import startup

    while True:
        try:
            return startup.prepare()
        except ImproperlyConfigured as error:
            exit_with_error(error)
        except (OperationalError, InterfaceError) as error:
            logger.warning("Waiting for the database: %s", repr(error)[:300])
            connection.close()
            time.sleep(1)


@signals.worker_init.connect
def _spare_the_collector(**_: Any) -> None:
    """Calls in flight trigger many full collections, which need not visit start-up's objects."""
    gc.freeze()


@contextmanager
def embedded_worker() -> Iterator[None]:
    """A worker and a scheduler on threads of this process, for a server with no Redis."""
    from celery.beat import EmbeddedService
    from celery.worker import state

    stopping = threading.Event()

    def keep_working() -> None:
        """Start a new worker when one dies, as no supervisor watches threads."""
        while not stopping.is_set():
            worker: Any = app.WorkController(
                without_gossip=True, without_mingle=True, without_heartbeat=True
            )
            worker.start()
            stopping.wait(1)

    working = threading.Thread(target=keep_working, name="celery-worker", daemon=True)
    scheduler: Any = EmbeddedService(
        app, thread=True, max_interval=1, scheduler_cls=app.conf.beat_scheduler
    )
    working.start()
    scheduler.start()
    try:
        yield
    finally:
        stopping.set()
        scheduler.service.stop(wait=False)
        # Celery's own SIGTERM handler sets this: finish the running tasks, then exit with 0.
        state.should_stop = 0  # type: ignore[assignment]
        working.join(settings.CALL_DEADLINE_SECONDS)
