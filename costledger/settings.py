"""Every name read from the environment here is described in docs/configuration.md."""

from pathlib import Path
from typing import Annotated
from urllib.parse import urlsplit

from csp.constants import NONE, SELF
from msgspec import Meta
from platformdirs import user_data_path

from costledger import environment, keyring
from costledger.environment import Origin, Percent, Positive, Seconds, setting, settings_list
from costledger.runtime import caches

BASE_DIR = Path(__file__).resolve().parent.parent
DATA_DIR = Path(setting("COSTLEDGER_DATA_DIR", user_data_path("costledger"))).expanduser().resolve()

# Keys

_KeyMaterial = Annotated[str, Meta(min_length=32)]
CONFIGURED_KEYS = {
    purpose: setting(name, "", _KeyMaterial) for purpose, name in keyring.SETTING_NAMES.items()
}
OLD_KEYS = settings_list("COSTLEDGER_OLD_KEYS", [], _KeyMaterial)
# Lazy, so that a command which needs no key does not create the data folder.
SECRET_KEY = CONFIGURED_KEYS["secret"] or keyring.lazy_secret_key()

# Storage

DATABASES = {"default": environment.database(DATA_DIR / "costledger.sqlite3")}
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"
MIGRATE_ON_START = setting("MIGRATE_ON_START", False, bool)
REDIS_URL = setting("REDIS_URL", "", environment.RedisUrl)
REDIS_TIMEOUTS = {"socket_timeout": 2.0, "socket_connect_timeout": 2.0}
CACHES = caches.configuration(REDIS_URL, REDIS_TIMEOUTS, DATA_DIR)

# Calls, queued work and limits

CALL_DEADLINE_SECONDS = setting("COSTLEDGER_CALL_DEADLINE_SECONDS", 600, Seconds)
STREAM_GRACE_SECONDS = setting("COSTLEDGER_STREAM_GRACE_SECONDS", 30, Seconds)
EVALUATION_LEASE_SECONDS = setting("COSTLEDGER_EVALUATION_LEASE_SECONDS", 30, Seconds)
ANSWER_LIFETIME_SECONDS = setting("COSTLEDGER_ANSWER_LIFETIME_SECONDS", 3600, Seconds)
HOLD_INPUT_TOKENS = setting("COSTLEDGER_HOLD_INPUT_TOKENS", 200_000, Positive)
HOLD_OUTPUT_TOKENS = setting("COSTLEDGER_HOLD_OUTPUT_TOKENS", 32_000, Positive)
ALERT_PERCENTS = settings_list("COSTLEDGER_ALERT_PERCENTS", [50, 80, 100], Percent)
WEBHOOK_ORIGINS = settings_list(
    "COSTLEDGER_WEBHOOK_ORIGINS",
    ["https://discord.com", "https://discordapp.com", "https://hooks.slack.com"],
    Origin,
)
_email = environment.email()
SENDS_EMAIL = bool(_email)
globals().update(_email)
DEFAULT_FROM_EMAIL = setting("COSTLEDGER_EMAIL_FROM", "costledger@localhost")
PRICE_URL = setting("COSTLEDGER_PRICE_URL", "", environment.HttpUrl)
METRICS_TOKEN = setting("COSTLEDGER_METRICS_TOKEN", "", Annotated[str, Meta(min_length=16)])

# HTTP

PUBLIC_URL = setting("COSTLEDGER_URL", "", Origin).rstrip("/")
ALLOWED_HOSTS = settings_list("ALLOWED_HOSTS", ["localhost", "127.0.0.1", "[::1]"])
CSRF_TRUSTED_ORIGINS = []
if PUBLIC_URL:
    ALLOWED_HOSTS.append(urlsplit(PUBLIC_URL).hostname)
    CSRF_TRUSTED_ORIGINS.append(PUBLIC_URL)
if PUBLIC_URL.startswith("https://"):
    SECURE_PROXY_SSL_HEADER = ("HTTP_X_FORWARDED_PROTO", "https")
    SECURE_SSL_REDIRECT = SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = True
    SECURE_REDIRECT_EXEMPT = ["^metrics$"]
    SECURE_HSTS_SECONDS = 365 * 86_400
    SECURE_HSTS_INCLUDE_SUBDOMAINS = SECURE_HSTS_PRELOAD = True
    ALLAUTH_TRUSTED_PROXY_COUNT = setting("COSTLEDGER_PROXY_COUNT", 1, Positive)

# A guild gets half, which must hold the largest body, its decoded copy and its rewritten one.
BODY_MEMORY_MIB = setting("COSTLEDGER_BODY_MEMORY_MIB", 256, Annotated[int, Meta(ge=200)])
BODY_TIMEOUT_SECONDS = setting("COSTLEDGER_BODY_TIMEOUT_SECONDS", 30, Seconds)
DATA_UPLOAD_MAX_MEMORY_SIZE = FILE_UPLOAD_MAX_MEMORY_SIZE = 32 * 2**20
DATA_UPLOAD_MAX_NUMBER_FIELDS = 20_000  # An import has a checkbox for each model.
ROOT_URLCONF = "costledger.urls"
APPEND_SLASH = False
# The gateway bypasses Django, whose request cycle takes longer than a whole gateway call.
GATEWAY_APPLICATION = "attempts.intake.gateway.app.Gateway"
# `costledger` may not import `guilds`, so the server finds a request's guild through these names.
KEY_AUTHENTICATION = "guilds.api.KeyAuthentication"
PRINCIPAL_FOR_KEY = "guilds.access.principal_for_key"
PRINCIPAL_FOR_USER = "guilds.access.principal_for_user"
CSRF_FAILURE_VIEW = "guilds.pages.held_forms.csrf_failure"
CONTENT_SECURITY_POLICY = {
    "DIRECTIVES": {
        "default-src": [NONE],
        "script-src": [SELF],
        "style-src": [SELF],
        "img-src": [SELF, "data:"],
        "connect-src": [SELF],
        "base-uri": [NONE],
        "frame-ancestors": [NONE],
    }
}

_APPS = ["costledger", "guilds", "pricing", "attempts", "reports"]
MIGRATION_MODULES = {app: f"migrations.{app}" for app in _APPS}
INSTALLED_APPS = [
    "django.contrib.admin",
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.messages",
    "django.contrib.sessions",
    "django.contrib.staticfiles",
    "allauth",
    "allauth.account",
    "allauth.socialaccount",
    "allauth.socialaccount.providers.discord",
    "drf_spectacular",
    "drf_spectacular_sidecar",
    *_APPS,
]
MIDDLEWARE = [
    "django.middleware.security.SecurityMiddleware",
    "csp.middleware.CSPMiddleware",
    "costledger.http.middleware.no_store",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "guilds.pages.repeats.acts_once",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    "allauth.account.middleware.AccountMiddleware",
    "costledger.http.middleware.RefusalMiddleware",
    "guilds.pages.held_forms.HoldingMiddleware",
]

# Pages

TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "DIRS": [BASE_DIR / "templates"],
        "APP_DIRS": True,
        "OPTIONS": {
            "builtins": ["pricing.figures"],
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
                "guilds.pages.navigation.navigation",
            ],
        },
    }
]
STATIC_URL = "/static/"
STATICFILES_DIRS = [BASE_DIR / "static"]
WHITENOISE_USE_FINDERS = True
TIME_ZONE = "UTC"
USE_I18N = False

# `pricing` may not import `attempts`, so the rate pages find this function by its name.
MODELS_IN_USE = "attempts.ledger.queries.models_in_use"
PRICED_BY_PROVIDER = "attempts.ledger.stated_costs.priced_by_provider"

# Sign-in

FIRST_OPERATOR_WELCOME = "guilds.people.welcome_first_operator"
LOGIN_URL = "account_login"
LOGIN_REDIRECT_URL = "/"
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": f"django.contrib.auth.password_validation.{name}Validator"}
    for name in ("MinimumLength", "CommonPassword", "NumericPassword")
]
AUTHENTICATION_BACKENDS = ["allauth.account.auth_backends.AuthenticationBackend"]
ACCOUNT_ADAPTER = "guilds.pages.sign_in.AccountAdapter"
ACCOUNT_EMAIL_VERIFICATION = "none"
ACCOUNT_RATE_LIMITS = {"send_mail": "1/m/key", "confirm_password": "5/m/user"}
ACCOUNT_SESSION_REMEMBER = True
ACCOUNT_SIGNUP_FIELDS = ["username*", "password1*"]
SILENCED_SYSTEM_CHECKS = [
    "models.W036",  # MySQL skips allauth's constraints on email addresses.
    "models.W037",  # It also indexes every attempt where the others index pending ones.
]
SOCIALACCOUNT_ADAPTER = "guilds.discord.SocialAccountAdapter"
DISCORD_URL = setting("COSTLEDGER_DISCORD_URL", "https://discord.com", Origin).rstrip("/")
DISCORD_APP = environment.together(
    client_id="COSTLEDGER_DISCORD_CLIENT_ID", secret="COSTLEDGER_DISCORD_CLIENT_SECRET"
)
SOCIALACCOUNT_PROVIDERS = {
    "discord": {
        "APPS": [DISCORD_APP] if DISCORD_APP else [],
        "SCOPE": ["identify", "guilds"],
        "provider_class": "guilds.discord.Provider",
    }
}

# API

REST_FRAMEWORK = {
    "DEFAULT_AUTHENTICATION_CLASSES": [],
    "DEFAULT_PARSER_CLASSES": [],
    "DEFAULT_RENDERER_CLASSES": ["costledger.http.api.JsonRenderer"],
    "DEFAULT_SCHEMA_CLASS": "reports.reference.schema.Schema",
    "EXCEPTION_HANDLER": "costledger.http.errors.api_exception_handler",
    "URL_FORMAT_OVERRIDE": None,
}
SPECTACULAR_SETTINGS = {
    "TITLE": "costledger",
    "DESCRIPTION": (
        "Money and aggregated tokens are decimal strings. Unknown is null, never zero.\n\n"
        "The roles that may use a route are in brackets. A route's first example body changes "
        "nothing. Its others do what their titles say."
    ),
    "VERSION": "1",
    "OAS_VERSION": "3.1.0",
    "SCHEMA_PATH_PREFIX": "/api/g/{guild}",
    "SERVE_INCLUDE_SCHEMA": False,
    "SWAGGER_UI_DIST": "SIDECAR",
    "SWAGGER_UI_FAVICON_HREF": "/static/favicon.svg",
    # With 150 rows open, Swagger UI draws only those in view, and a search finds no others.
    "SWAGGER_UI_SETTINGS": {"validatorUrl": None, "deepLinking": True, "docExpansion": "none"},
    "POSTPROCESSING_HOOKS": ["reports.reference.gateway.add_gateway_routes"],
}

# Logs: one JSON object a line, on standard error.

_LogLevel = Annotated[str, Meta(pattern="^(DEBUG|INFO|WARNING|ERROR)$")]
LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"json": {"()": "costledger.runtime.logs.Formatter"}},
    "handlers": {"console": {"class": "logging.StreamHandler", "formatter": "json"}},
    "root": {"handlers": ["console"], "level": "WARNING"},
    "loggers": {
        "django": {"handlers": [], "level": "ERROR"},
        **{app: {"level": setting("COSTLEDGER_LOG_LEVEL", "INFO", _LogLevel)} for app in _APPS},
    },
}
