from django.db import models

from guilds.tenancy import TenantModel


class ShownPage(TenantModel):
    """An optional page that a guild has turned on before using it."""

    pk = models.CompositePrimaryKey("guild", "name")
    name = models.CharField(max_length=16)

    class Meta(TenantModel.Meta):
        db_table = "shown_pages"
