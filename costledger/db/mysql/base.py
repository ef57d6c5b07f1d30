"""MySQL and MariaDB, with limits on every wait."""

import math
from typing import Any

from django.db.backends.mysql import base

from costledger.db import patience


class DatabaseWrapper(base.DatabaseWrapper):
    def get_connection_params(self) -> dict[str, Any]:
        seconds = patience.current().for_answer
        timeouts = {"read_timeout": seconds, "write_timeout": seconds} if seconds else {}
        return timeouts | super().get_connection_params()

    def _set_autocommit(self, autocommit: bool) -> None:
        """Django calls this around each transaction, so the limits cost no round trip."""
        limits = patience.current()
        lock = math.ceil(limits.for_lock) if limits.for_lock else "DEFAULT"
        idle = "DEFAULT" if autocommit else limits.idle_in_transaction
        with self.wrap_database_errors:
            self.connection.query(
                f"SET autocommit = {autocommit:d}, wait_timeout = {idle},"
                f" innodb_lock_wait_timeout = {lock}"
            )
