"""What a failed transaction says of the database."""

from django.db import DataError, IntegrityError
from django.db import Error as DatabaseError

_POSTGRESQL_LOCK_STATES = ("55P03", "40P01")
_MYSQL_LOCK_ERRORS = (1205, 1213)


def may_pass(error: Exception) -> bool:
    """Whether the same work may succeed later."""
    return isinstance(error, DatabaseError) and not isinstance(error, DataError | IntegrityError)


def met_a_locked_row(error: Exception) -> bool:
    """A timeout or a deadlock on some row, in a database that is otherwise well."""
    return getattr(error.__cause__, "sqlstate", None) in _POSTGRESQL_LOCK_STATES or (
        bool(error.args) and error.args[0] in _MYSQL_LOCK_ERRORS
    )
