from typing import Any

from django.db import models
from django.db.backends.base.base import BaseDatabaseWrapper


class ExactField(models.Field):
    """An integer of up to 38 digits.

    SQLite would turn a `decimal` that large into a float, so there it is text: sum it with
    `ExactSum`, and compare it in SQL for equality only.
    """

    def db_type(self, connection: BaseDatabaseWrapper) -> str:
        return "text" if connection.vendor == "sqlite" else "numeric(38, 0)"

    def to_python(self, value: Any) -> int | None:
        return None if value is None else int(value)

    def from_db_value(self, value: Any, *_: Any) -> int | None:
        return None if value is None else int(value)

    def get_db_prep_value(
        self, value: Any, connection: BaseDatabaseWrapper, prepared: bool = False
    ) -> Any:
        return str(value) if value is not None and connection.vendor == "sqlite" else value


class ExactSum(models.Aggregate):
    """SUM with no 64-bit ceiling. Like SUM, it is NULL when no value is known."""

    function = "SUM"
    name = "ExactSum"
    output_field = ExactField()

    def as_sqlite(self, compiler: Any, connection: Any, **context: Any) -> Any:
        return self.as_sql(compiler, connection, function="exact_sum", **context)


class VerbatimField(models.CharField):
    """Text compared byte for byte. MySQL's defaults ignore case and trailing spaces."""

    def db_parameters(self, connection: Any) -> dict[str, Any]:
        collation = None
        if connection.vendor == "postgresql":
            collation = "C"
        elif connection.vendor == "mysql":
            collation = "utf8mb4_nopad_bin" if connection.mysql_is_mariadb else "utf8mb4_0900_bin"
        return {**super().db_parameters(connection), "collation": collation}


class PortableUuidField(models.UUIDField):
    """Takes any 128 bits, and sorts as its text does. MariaDB's own type does neither."""

    def db_type(self, connection: BaseDatabaseWrapper) -> str | None:
        return "char(32)" if connection.vendor == "mysql" else super().db_type(connection)

    def get_db_prep_value(
        self, value: Any, connection: BaseDatabaseWrapper, prepared: bool = False
    ) -> Any:
        if value is not None and connection.vendor == "mysql":
            return self.to_python(value).hex
        return super().get_db_prep_value(value, connection, prepared)


class EncryptedField(models.TextField):
    """Holds a token from `keyring.cipher()`. Key rotation finds its columns by this type."""
