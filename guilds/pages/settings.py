from django import forms
from django.conf import settings
from django.http import HttpRequest, HttpResponse
from django.urls import reverse

from costledger import clock, wire
from costledger.errors import Invalid, NotFound
from guilds import directory, keys, people
from guilds.access import Permission, Principal
from guilds.models import ApiKey, Attachment, AuditRecord, Invitation, Member, Role
from guilds.pages.forms import Form
from guilds.pages.views import done, guild_page, show

AUDIT_PAGE_ROWS = 50
_MEMBER_ROLES = [(role.value, role.label) for role in people.MEMBER_ROLES]


class KeyForm(Form):
    action = "create"
    name = forms.CharField(max_length=48, help_text="Reports show usage under this name.")
    role = forms.ChoiceField(
        choices=[
            (Role.CLIENT, "Client: makes calls"),
            (Role.MODERATOR, "Moderator: reads"),
            (Role.ADMIN, "Admin: does everything"),
        ]
    )


@guild_page("keys", Permission.MANAGE)
def key_list(request: HttpRequest, principal: Principal) -> HttpResponse:
    guild, form, secret = principal.guild, KeyForm(request), None
    if guild.is_house:
        del form.fields["role"]
    if form.is_valid():
        with form.showing_refusals():
            role = form.cleaned_data.get("role", Role.SERVICE)
            secret = keys.create_key(guild.id, form.cleaned_data["name"], role, principal.actor)
    elif name := request.POST.get("revoke"):
        keys.revoke_key(guild.id, name, principal.actor)
        return done(request, f"The key {name} is revoked.")
    return show(
        request,
        "guilds/keys",
        form=form,
        secret=secret,
        keys=sorted(ApiKey.objects.of(guild.id), key=lambda key: (bool(key.revoked_at), key.name)),
        attachments=Attachment.objects.of(guild.id).select_related("key"),
    )


class InvitationForm(Form):
    action = "invite"
    role = forms.ChoiceField(choices=_MEMBER_ROLES)


@guild_page("members", Permission.MANAGE)
def members(request: HttpRequest, principal: Principal) -> HttpResponse:
    guild_id, form, link = principal.guild.id, InvitationForm(request), None
    listed = Member.objects.of(guild_id).select_related("user").order_by("user__username")
    if form.is_valid():
        token = people.invite(guild_id, form.cleaned_data["role"], principal.actor)
        link = request.build_absolute_uri(reverse("join", args=[token]))
    elif "withdraw" in request.POST:
        invitation_id = wire.convert(request.POST["withdraw"], wire.Count)
        people.withdraw_invitation(guild_id, invitation_id, principal.actor)
        return done(request, "The invitation is withdrawn.")
    elif "member" in request.POST:
        member = listed.filter(pk=wire.convert(request.POST["member"], wire.Count)).first()
        if member is None:
            raise NotFound("This guild has no such member.")
        if member.user == request.user:
            raise Invalid("Ask another admin to change your own role, so that one always remains.")
        role = request.POST.get("role") or None
        people.set_member(guild_id, member.user, role, principal.actor)
        return done(request, f"{member.user} is {f'now {role}' if role else 'removed'}.")
    return show(
        request,
        "guilds/members",
        form=form,
        link=link,
        members=listed,
        invitations=Invitation.objects.of(guild_id).filter(expires_at__gt=clock.now()),
        uses_discord=bool(settings.DISCORD_APP),
    )


@guild_page("audit", Permission.MANAGE)
def audit_log(request: HttpRequest, principal: Principal) -> HttpResponse:
    records = AuditRecord.objects.of(principal.guild.id).order_by("-pk")
    if "before" in request.GET:
        records = records.filter(pk__lt=wire.convert(request.GET["before"], wire.Count, "before"))
    found = list(records[: AUDIT_PAGE_ROWS + 1])
    older = found[AUDIT_PAGE_ROWS - 1].pk if len(found) > AUDIT_PAGE_ROWS else None
    return show(request, "guilds/audit", records=found[:AUDIT_PAGE_ROWS], older=older)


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
