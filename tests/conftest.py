"""Every test commits for real, because the ledger's writer has a connection of its own."""

import os
import shutil
import uuid
from pathlib import Path

import pytest
from django.apps import apps
from django.conf import settings
from django.core.cache import cache
from django.db import connection, transaction
from hypothesis import settings as hypothesis_settings

from guilds.directory import create_guild
from guilds.models import HOUSE, Guild
from tests.support import processes
from tests.support.cast import Api, connect_providers
from tests.support.provider import ScriptedSandbox
from tests.support.sdks import Sdks
from tests.support.server import serving

hypothesis_settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
hypothesis_settings.load_profile("seeded")

KEPT_TABLES = {"guilds", "deployment", "django_content_type", "auth_permission"}


@pytest.fixture(scope="session")
def django_db_setup(django_db_blocker, worker_id):
    name = connection.settings_dict["NAME"]
    if connection.vendor != "sqlite":
        connection.settings_dict["TEST"]["NAME"] = f"test_{name}_{worker_id}"
    django_db_blocker.unblock()
    connection.creation.create_test_db(verbosity=0, autoclobber=True, serialize=False)
    yield
    connection.close()
    if connection.vendor != "sqlite":  # Other threads still hold connections to it.
        processes.drop_database(connection.settings_dict["NAME"])


@pytest.fixture
def database(django_db_setup):
    yield
    connection.close_if_unusable_or_obsolete()
    tables = {model._meta.db_table for model in apps.get_models(include_auto_created=True)}
    with (
        connection.constraint_checks_disabled(),
        transaction.atomic(),
        connection.cursor() as cursor,
    ):
        for table in tables - KEPT_TABLES:
            cursor.execute(f"DELETE FROM {connection.ops.quote_name(table)}")
        cursor.execute("DELETE FROM guilds WHERE id <> %s", [HOUSE])
        Guild.objects.update(stamp=str(uuid.uuid4()))
    cache.clear()
    for folder in ("broker", "evaluations", "journal"):
        for path in (settings.DATA_DIR / folder).glob("*"):
            path.unlink()


@pytest.fixture
def guild(database):
    return create_guild("tea", "Tea Room", "test")


@pytest.fixture
def admin(guild):
    return Api.with_new_key(guild.id, "admin")


@pytest.fixture
def bot(guild):
    return Api.with_new_key(guild.id, "client", name="bot")


@pytest.fixture(scope="session")
def running_sandbox():
    with ScriptedSandbox() as sandbox:
        yield sandbox


@pytest.fixture
def sandbox(running_sandbox):
    running_sandbox.reset()
    return running_sandbox


@pytest.fixture
def provider(guild, sandbox):
    """The sandbox, set up as the guild's provider for all three protocols."""
    connect_providers(guild.id, sandbox)
    return sandbox


@pytest.fixture(scope="session")
def running_server(django_db_setup):
    with serving() as url:
        yield url


@pytest.fixture
def server(running_server, database):
    """The URL of the real application, served from a thread of this process."""
    return running_server


@pytest.fixture
def spawn(tmp_path):
    """Starts real processes, and ends them after the test."""
    with processes.Processes(tmp_path) as started:
        yield started


@pytest.fixture(scope="session")
def samples():
    folder = os.environ.get("SAMPLE_DATA_DIR")
    if not folder:
        pytest.skip("SAMPLE_DATA_DIR does not name the folder of public sample files")
    return Path(folder)


@pytest.fixture
def redis_url(spawn, settings):
    """A Redis of this test's own, which this process and its children then use."""
    if not shutil.which("redis-server"):
        pytest.skip("redis-server is not installed")
    with processes.using_redis(spawn, settings) as url:
        yield url


@pytest.fixture
def sdks(server, provider, bot):
    return Sdks(server, bot.key)
