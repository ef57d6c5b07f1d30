"""Base classes for tables that belong to a guild."""

from typing import Any, ClassVar, NoReturn, Self, TypeVar

from django.db import models

Row = TypeVar("Row", bound=models.Model)


class ScopeError(RuntimeError):
    pass


class ImmutableError(RuntimeError):
    pass


class TenantManager(models.Manager[Row]):
    """Fails closed: `objects.of(guild_id)` is the only query that it will start."""

    def get_queryset(self) -> NoReturn:
        name = self.model.__name__
        raise ScopeError(f"Use {name}.objects.of(guild_id), or {name}.across_guilds on purpose.")

    def of(self, guild_id: str) -> models.QuerySet[Row]:
        if not guild_id:
            self.get_queryset()
        return self.model._default_manager.filter(guild_id=guild_id)


class TenantModel(models.Model):
    # No constraint: checking it on every ledger row is costly, and the guild's lock, which all
    # writes hold, already shows that the guild exists. `delete_guild` empties each such table.
    guild = models.ForeignKey(
        "guilds.Guild", models.DO_NOTHING, related_name="+", db_constraint=False, db_index=False
    )

    across_guilds: ClassVar[models.Manager[Self]] = models.Manager()
    objects: ClassVar[TenantManager[Self]] = TenantManager()

    class Meta:
        abstract = True
        default_manager_name = "across_guilds"


def _refuse_change(*args: Any, **kwargs: Any) -> NoReturn:
    raise ImmutableError("These rows are a record, and can be neither changed nor deleted.")


class ImmutableQuerySet(models.QuerySet[Row]):
    update = delete = bulk_update = _update = _refuse_change

    def bulk_create(self, objs: Any, *args: Any, **kwargs: Any) -> list[Row]:
        if kwargs.get("update_conflicts"):
            _refuse_change()
        return super().bulk_create(objs, *args, **kwargs)


class ImmutableModel(TenantModel):
    """Rows that are only ever inserted. They go when their guild does."""

    across_guilds: ClassVar[models.Manager[Self]] = ImmutableQuerySet.as_manager()

    class Meta(TenantModel.Meta):
        abstract = True
        base_manager_name = "across_guilds"

    delete = _refuse_change
