import uuid

import django.db.models.deletion
import django.db.models.manager
from django.conf import settings
from django.db import migrations, models

import costledger.clock
import costledger.db.fields


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name="Guild",
            fields=[
                (
                    "id",
                    costledger.db.fields.VerbatimField(
                        max_length=32, primary_key=True, serialize=False
                    ),
                ),
                ("name", models.CharField(max_length=100)),
                (
                    "active",
                    models.BooleanField(
                        default=True, help_text="An inactive guild can start no calls."
                    ),
                ),
                ("simulated", models.BooleanField(default=False, editable=False)),
                ("deleting", models.BooleanField(default=False, editable=False)),
                ("created_at", models.DateTimeField(default=costledger.clock.now, editable=False)),
                (
                    "stamp",
                    costledger.db.fields.VerbatimField(
                        default=uuid.uuid4, editable=False, max_length=36
                    ),
                ),
            ],
            options={
                "db_table": "guilds",
            },
        ),
        migrations.CreateModel(
            name="Provider",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", costledger.db.fields.VerbatimField(max_length=48, unique=True)),
                (
                    "protocol",
                    models.CharField(
                        choices=[
                            ("jev", "Jev"),
                            ("openai", "OpenAI-compatible"),
                            ("anthropic", "Anthropic"),
                        ],
                        max_length=16,
                    ),
                ),
                (
                    "base_url",
                    models.CharField(
                        help_text="What the provider's own SDK takes as its base.",
                        max_length=500,
                        verbose_name="base URL",
                    ),
                ),
            ],
            options={
                "db_table": "providers",
                "ordering": ["name"],
            },
        ),
        migrations.CreateModel(
            name="DiscordLink",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("sealed_token", costledger.db.fields.EncryptedField()),
                ("roles", models.JSONField(default=dict)),
                ("recheck_at", models.DateTimeField()),
                (
                    "user",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
            options={
                "db_table": "discord_links",
            },
        ),
        migrations.CreateModel(
            name="ApiKey",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", costledger.db.fields.VerbatimField(max_length=48)),
                (
                    "role",
                    models.CharField(
                        choices=[
                            ("client", "Client"),
                            ("moderator", "Moderator"),
                            ("admin", "Admin"),
                            ("service", "Service"),
                        ],
                        max_length=16,
                    ),
                ),
                ("digest", costledger.db.fields.VerbatimField(max_length=64, unique=True)),
                ("created_at", models.DateTimeField(default=costledger.clock.now)),
                ("revoked_at", models.DateTimeField(null=True)),
                (
                    "guild",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="guilds.guild",
                    ),
                ),
            ],
            options={
                "verbose_name": "service key",
                "db_table": "guild_keys",
                "abstract": False,
                "default_manager_name": "across_guilds",
            },
            managers=[
                ("across_guilds", django.db.models.manager.Manager()),
            ],
        ),
        migrations.CreateModel(
            name="Invitation",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("digest", costledger.db.fields.VerbatimField(max_length=64, unique=True)),
                (
                    "role",
                    models.CharField(
                        choices=[
                            ("client", "Client"),
                            ("moderator", "Moderator"),
                            ("admin", "Admin"),
                            ("service", "Service"),
                        ],
                        max_length=16,
                    ),
                ),
                ("created_by", models.CharField(max_length=200)),
                ("expires_at", models.DateTimeField()),
                (
                    "guild",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="guilds.guild",
                    ),
                ),
            ],
            options={
                "db_table": "guild_invitations",
                "abstract": False,
                "default_manager_name": "across_guilds",
            },
            managers=[
                ("across_guilds", django.db.models.manager.Manager()),
            ],
        ),
        migrations.CreateModel(
            name="Member",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "role",
                    models.CharField(
                        choices=[
                            ("client", "Client"),
                            ("moderator", "Moderator"),
                            ("admin", "Admin"),
                            ("service", "Service"),
                        ],
                        max_length=16,
                    ),
                ),
                (
                    "guild",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="guilds.guild",
                    ),
                ),
                (
                    "user",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
            options={
                "db_table": "guild_members",
                "abstract": False,
                "default_manager_name": "across_guilds",
            },
            managers=[
                ("across_guilds", django.db.models.manager.Manager()),
            ],
        ),
        migrations.CreateModel(
            name="Credential",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("sealed_secret", costledger.db.fields.EncryptedField()),
                (
                    "status",
                    models.CharField(
                        choices=[
                            ("untested", "Untested"),
                            ("good", "Good"),
                            ("rejected", "Rejected"),
                        ],
                        default="untested",
                        max_length=16,
                    ),
                ),
                ("set_at", models.DateTimeField(default=costledger.clock.now)),
                (
                    "guild",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="guilds.guild",
                    ),
                ),
                (
                    "provider",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="guilds.provider",
                    ),
                ),
            ],
            options={
                "db_table": "guild_credentials",
                "abstract": False,
                "default_manager_name": "across_guilds",
            },
            managers=[
                ("across_guilds", django.db.models.manager.Manager()),
            ],
        ),
        migrations.CreateModel(
            name="AuditRecord",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("at", models.DateTimeField(default=costledger.clock.now)),
                ("actor", models.CharField(max_length=200)),
                ("action", models.CharField(max_length=64)),
                ("details", models.JSONField(default=dict)),
                (
                    "guild",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="guilds.guild",
                    ),
                ),
            ],
            options={
                "db_table": "audit_log",
                "abstract": False,
                "base_manager_name": "across_guilds",
                "default_manager_name": "across_guilds",
                "indexes": [models.Index(fields=["guild", "id"], name="audit_of_guild")],
            },
            managers=[
                ("across_guilds", django.db.models.manager.Manager()),
            ],
        ),
        migrations.CreateModel(
            name="Attachment",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "key",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="guilds.apikey",
                    ),
                ),
                (
                    "guild",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="guilds.guild",
                    ),
                ),
            ],
            options={
                "db_table": "guild_attachments",
                "abstract": False,
                "default_manager_name": "across_guilds",
                "constraints": [
                    models.UniqueConstraint(fields=("guild", "key"), name="attached_once")
                ],
            },
            managers=[
                ("across_guilds", django.db.models.manager.Manager()),
            ],
        ),
        migrations.AddConstraint(
            model_name="apikey",
            constraint=models.UniqueConstraint(fields=("guild", "name"), name="key_name_once"),
        ),
        migrations.AddIndex(
            model_name="invitation",
            index=models.Index(fields=["guild"], name="invitations_of_guild"),
        ),
        migrations.AddConstraint(
            model_name="member",
            constraint=models.UniqueConstraint(fields=("guild", "user"), name="member_once"),
        ),
        migrations.AddConstraint(
            model_name="credential",
            constraint=models.UniqueConstraint(
                fields=("guild", "provider"), name="credential_once"
            ),
        ),
    ]
