from allauth.account import views as account
from allauth.socialaccount import views as social
from django.urls import include, path

from guilds.api import RegistrationView
from guilds.pages import keys, passwords, settings, sign_in

accounts = [
    path("login/", account.login, name="account_login"),
    path("logout/", account.logout, name="account_logout"),
    path("inactive/", account.account_inactive, name="account_inactive"),
    path("password/", passwords.change_password, name="account_change_password"),
    path("password/<uidb64>/<token>/", passwords.SetPasswordView.as_view(), name="set-password"),
    path("password/forgotten/", passwords.forgotten_password, name="forgotten-password"),
    path("email/", passwords.change_email, name="email"),
    path("email/<token>/", passwords.confirm_email, name="confirm-email"),
    path("discord/login/", sign_in.discord_login, name="discord_login"),
    path("discord/login/callback/", sign_in.discord_login, {"callback": True}, "discord_callback"),
    path("discord/cancelled/", social.login_error, name="socialaccount_login_cancelled"),
]
pages = [
    path("keys", keys.key_list, name="keys"),
    path("members", settings.members, name="members"),
    path("audit", settings.audit_log, name="audit"),
    path("delete", settings.delete, name="delete-guild"),
]

urlpatterns = [
    path("", sign_in.home, name="home"),
    path("guilds", sign_in.guild_list, name="guilds"),
    path("join/<token>", sign_in.join, name="join"),
    path("accounts/", include(accounts)),
    path("g/<str:guild>/", include(pages)),
    path("api/g/<str:guild>", RegistrationView.as_view()),
]
