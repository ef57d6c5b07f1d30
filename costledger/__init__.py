"""Settings, entry points, and the few tools that every app needs."""

import os

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "costledger.settings")
