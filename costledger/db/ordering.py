"""Sorting by an `ExactField` through an index, which on SQLite cannot name our collation."""

from typing import Any

from django.db import models

from costledger.db.fields import ExactField


class _Number(ExactField):
    def get_db_prep_value(self, value: Any, connection: Any, prepared: bool = False) -> Any:
        return value


class Magnitude(models.Func):
    """An exact column as `ExactIndex` holds it. On SQLite, all values past 2^63 rank alike."""

    template = "%(expressions)s"
    output_field = _Number()

    def as_sqlite(self, compiler: Any, connection: Any, **context: Any) -> Any:
        sql, params = self.get_source_expressions()[0].as_sql(compiler, connection)
        return f"CAST({sql} AS INTEGER)", params


class ExactIndex(models.Index):
    def create_sql(self, model: Any, schema_editor: Any, using: str = "", **kwargs: Any) -> Any:
        if schema_editor.connection.vendor != "sqlite":
            return super().create_sql(model, schema_editor, using, **kwargs)
        parts = (
            Magnitude(name) if isinstance(model._meta.get_field(name), ExactField) else name
            for name in self.fields
        )
        return models.Index(*parts, name=self.name).create_sql(
            model, schema_editor, using, **kwargs
        )
