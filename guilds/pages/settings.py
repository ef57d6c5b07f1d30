from django import forms
from django.conf import settings
from django.http import HttpRequest, HttpResponse
from django.urls import reverse

from costledger import wire
from costledger.errors import Invalid, NotFound
from guilds import directory, keys, people
from guilds.access import Permission, Principal, Standing
from guilds.models import AuditRecord, Member
from guilds.pages.audit_details import readable
from guilds.pages.forms import Form
from guilds.pages.views import carry_out, done, guild_page, show

AUDIT_PAGE_ROWS = 50
_MEMBER_ROLES = [(role.value, role.label) for role in people.MEMBER_ROLES]


class InvitationForm(Form):
    action = "invite"
    role = forms.ChoiceField(choices=_MEMBER_ROLES)


@guild_page("members", Permission.MANAGE)
def members(request: HttpRequest, principal: Principal) -> HttpResponse:
    guild_id, form, link = principal.guild.id, InvitationForm(request), None
    if form.is_valid():
        token = people.invite(guild_id, form.cleaned_data["role"], principal.actor)
        link = request.build_absolute_uri(reverse("join", args=[token]))
    elif "withdraw" in request.POST:
        return carry_out(request, lambda: _withdraw(request, principal))
    elif "member" in request.POST:
        return carry_out(request, lambda: _change_member(request, principal))
    return show(
        request,
        "guilds/members",
        form=form,
        link=link,
        members=Member.objects.of(guild_id).select_related("user").order_by("user__username"),
        invitations=people.open_invitations(guild_id),
        left_behind=[k for k, maker in keys.keys_with_standing(guild_id) if maker == Standing.GONE],
        uses_discord=bool(settings.DISCORD_APP),
    )


def _withdraw(request: HttpRequest, principal: Principal) -> str:
    invitation_id = wire.convert(request.POST["withdraw"], wire.Count)
    people.withdraw_invitation(principal.guild.id, invitation_id, principal.actor)
    return "The invitation is withdrawn."


def _change_member(request: HttpRequest, principal: Principal) -> str:
    member_id, role = wire.convert(request.POST["member"], wire.Count), request.POST.get("role")
    member = Member.objects.of(principal.guild.id).filter(pk=member_id).first()
    if member is None:
        raise NotFound("That person is no longer a member.")
    if member.user == request.user:
        raise Invalid("Ask another admin to change your own role, so that one always remains.")
    people.set_member(principal.guild.id, member.user, role or None, principal.actor)
    return f"{member.user} is {f'now {role}' if role else 'removed'}."


@guild_page("audit", Permission.MANAGE)
def audit_log(request: HttpRequest, principal: Principal) -> HttpResponse:
    records = AuditRecord.objects.of(principal.guild.id).order_by("-pk")
    if "before" in request.GET:
        records = records.filter(pk__lt=wire.convert(request.GET["before"], wire.Count, "before"))
    found = list(records[: AUDIT_PAGE_ROWS + 1])
    older = found[AUDIT_PAGE_ROWS - 1].pk if len(found) > AUDIT_PAGE_ROWS else None
    rows = [(record, readable(record.details)) for record in found[:AUDIT_PAGE_ROWS]]
    return show(request, "guilds/audit", records=rows, older=older)


class DeletionForm(Form):
    name = forms.CharField(label="Type the guild's name to confirm")


@guild_page("delete-guild", Permission.MANAGE)
def delete(request: HttpRequest, principal: Principal) -> HttpResponse:
    guild, form = principal.guild, DeletionForm(request)
    if form.is_valid():
        with form.showing_refusals():
            if form.cleaned_data["name"] != guild.name.strip():
                raise Invalid("That is not this guild's name.")
            directory.delete_guild(guild.id, principal.actor, by_operator=principal.is_operator)
            return done(request, f"{guild.name} is deleted.", reverse("guilds"))
    return show(request, "guilds/delete", form=form)
