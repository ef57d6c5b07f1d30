from typing import Any

from costledger.http import openapi
from guilds.access import Permission, Principal
from guilds.api import RegistrationView
from guilds.models import Guild, Role
from reports.reference.examples import examples_of


def roles_with(permission: Permission) -> list[str]:
    return [role for role in Role.values if Principal(Guild(), role, "").may(permission)]


class Schema(openapi.Schema):
    """Adds each route's roles, from its permission, and its example bodies."""

    def _roles(self) -> list[str]:
        if permission := self._route.permission:
            return roles_with(permission)
        # A route with no permission guards itself.
        return [Role.SERVICE.value] if isinstance(self.view, RegistrationView) else []

    def get_summary(self) -> str:
        """Shown beside the path, while the route is still closed."""
        text = " ".join(super().get_description().replace("`", "").split())
        first_sentence, roles = text.split(". ")[0].rstrip("."), ", ".join(self._roles())
        return f"{first_sentence} ({roles})" if roles else first_sentence

    def get_description(self) -> str:  # type: ignore[override]
        roles = self._roles()
        return super().get_description() + (f"\n\n**Roles:** {', '.join(roles)}." if roles else "")

    def get_extensions(self) -> dict[str, Any]:
        return {"x-roles": self._roles()}

    def _get_request_body(self, direction: str = "request") -> Any:
        if body := super()._get_request_body(direction):
            [content] = body["content"].values()
            examples = enumerate(examples_of(self._route.body), 1)
            content["examples"] = {f"example{n}": each._asdict() for n, each in examples}
        return body
