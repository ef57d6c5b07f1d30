"""The real settings, cut off from the developer's own environment and data.

TEST_DATABASE_URL picks the database server.
"""

import atexit
import os
import shutil
import tempfile

import environ

_folder = tempfile.mkdtemp(prefix="costledger-test-")
atexit.register(shutil.rmtree, _folder, ignore_errors=True)

environ.Env.read_env = lambda *args, **kwargs: None
for _name in list(os.environ):
    if _name.startswith("COSTLEDGER_") or _name in (
        "REDIS_URL",
        "SECRET_KEY",
        "ALLOWED_HOSTS",
        "MIGRATE_ON_START",
    ):
        del os.environ[_name]
os.environ["COSTLEDGER_DATA_DIR"] = _folder
os.environ["DATABASE_URL"] = os.environ.get("TEST_DATABASE_URL", "")
os.environ["DJANGO_ALLOW_ASYNC_UNSAFE"] = "1"  # Playwright keeps an event loop on the main thread.

from costledger.settings import *  # noqa: E402, F403
from costledger.settings import DATABASES  # noqa: E402

PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
if not os.environ["DATABASE_URL"]:
    DATABASES["default"]["TEST"] = {"NAME": f"{_folder}/test.sqlite3"}
