from typing import Any

from django.db import models
from django.db.backends.base.base import BaseDatabaseWrapper
from django.db.models.expressions import Col

# Defined by costledger.db.sqlite. It orders text by the integer that it spells.
_AS_INTEGER = "COLLATE exact_integer"


class _ExactColumn(Col):
    def as_sqlite(self, compiler: Any, connection: Any) -> Any:
        sql, params = self.as_sql(compiler, connection)
        # A column with no table is part of an index or a constraint. Other tools could not write
        # to a schema that names our collation.
        return f"{sql} {_AS_INTEGER}" if self.alias else sql, params


class ExactField(models.Field):
    """An integer of up to 38 digits.

    SQLite would turn a `decimal` that large into a float, so there it is text, which queries
    compare and sort as a number. Add it up with `ExactSum`: SQL's own arithmetic is not exact.
    """

    def db_type(self, connection: BaseDatabaseWrapper) -> str:
        return "text" if connection.vendor == "sqlite" else "numeric(38, 0)"

    def get_col(self, alias: str, output_field: Any = None) -> Col:
        return _ExactColumn(alias, self, output_field)

    def to_python(self, value: Any) -> int | None:
        return None if value is None else int(value)

    def from_db_value(self, value: Any, *_: Any) -> int | None:
        return None if value is None else int(value)

    def get_prep_value(self, value: Any) -> int | None:
        """A filter from a URL is text, which each database would compare in its own way."""
        try:
            return None if value is None else int(str(value))
        except ValueError:
            raise ValueError(f"Expected a whole number, not {value!r}.") from None

    def get_db_prep_value(
        self, value: Any, connection: BaseDatabaseWrapper, prepared: bool = False
    ) -> Any:
        value = value if prepared else self.get_prep_value(value)
        return str(value) if value is not None and connection.vendor == "sqlite" else value


class ExactSum(models.Aggregate):
    """SUM with no 64-bit ceiling. Like SUM, it is NULL when no value is known."""

    function = "SUM"
    name = "ExactSum"
    output_field = ExactField()

    def as_sqlite(self, compiler: Any, connection: Any, **context: Any) -> Any:
        sql, params = self.as_sql(compiler, connection, function="exact_sum", **context)
        return f"{sql} {_AS_INTEGER}", params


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
