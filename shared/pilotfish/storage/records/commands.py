"""The commands in a domain's inbox. Each can be applied twice without harm.

They are stored under these tags and field names, so add to them and change none.
"""

import hashlib
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal, get_args

import msgspec

from pilotfish.model.schedules import has_schedule
from pilotfish.model.validate import IDENTITY, Given, TargetRequest
from pilotfish.storage.records.targets import CrossDomainScope, Target
from pilotfish.storage.records.visit import Visit

_OWN = ("headers", "method", "body", "login", "trust", "steps")


class _Command(msgspec.Struct, tag_field="do", frozen=True):
    def __repr__(self) -> str:
        return f"<{type(self).__name__}>"  # settings hold secrets


class TargetCommand(_Command, frozen=True):
    """A command for one target, which remembers `request` to spot a redelivery."""

    key: str
    request: str
    at: float


class Add(TargetCommand, tag="add", frozen=True):
    url: str
    original: str
    given: Given
    role: Literal["own", "page", "moved"]
    trusted: bool = False
    resume: bool = False  # do not revisit a finished target, unless its new settings call for it
    revisit: bool = False  # revisit it even if only settings with no effect have changed
    via: list[str] = msgspec.field(default_factory=list)
    father: str = ""

    @property
    def is_watch(self) -> bool:
        return has_schedule(self.given)


class EditSettings(TargetCommand, tag="edit", frozen=True):
    """Changes a target's settings.

    Unlike an add, it never creates or resumes one, and fetches only if needed.
    """

    given: Given
    clear: Sequence[str] = ()


class AddTags(TargetCommand, tag="add_tags", frozen=True):
    tags: Sequence[str]


class RemoveTags(TargetCommand, tag="remove_tags", frozen=True):
    tags: Sequence[str]


class Check(TargetCommand, tag="check", frozen=True):
    """Checks a watch now, or revisits a crawl."""


class Manage(_Command, frozen=True):
    """A pause, resume or remove. Without a key, it covers every target of the domain."""

    key: str | None


class Pause(Manage, tag="pause", frozen=True, omit_defaults=True):
    whole: str = ""  # the domain that was paused as a whole, when it passes that on along a redirect


class Resume(Manage, tag="resume", frozen=True, omit_defaults=True):
    whole: str = ""  # only undo the pause of this domain as a whole


class Remove(Manage, tag="remove", frozen=True):
    pass


class Retry(_Command, tag="retry", frozen=True):
    """Fetches failed pages again: a target's, one page, or without a key the whole domain's."""

    key: str | None


class FollowLinks(_Command, tag="links", frozen=True):
    """Links that another domain's crawl has found, and the scope in which to follow them."""

    scope: CrossDomainScope = msgspec.field(name="charter")
    generation: str = msgspec.field(name="family", default="")
    visits: Sequence[dict[str, Any]] = ()


Command = Add | EditSettings | AddTags | RemoveTags | Check | Pause | Resume | Remove | Retry | FollowLinks
Verb = Literal["pause", "resume", "remove"]

BY_VERB: Mapping[Verb, type[Pause | Resume | Remove]] = {"pause": Pause, "resume": Resume, "remove": Remove}
_BY_TAG: Mapping[str, type[Command]] = {kind.__struct_config__.tag: kind for kind in get_args(Command)}


def dump(command: Command) -> dict[str, Any]:
    stored: dict[str, Any] = msgspec.to_builtins(command)
    return stored


def load(stored: Iterable[Mapping[str, Any]]) -> list[Command]:
    return [msgspec.convert(each, _BY_TAG[each["do"]]) for each in stored]


def add(
    target: TargetRequest,
    request: str,
    at: float,
    *,
    trusted: bool = False,
    resume: bool = False,
    revisit: bool = False,
) -> Add:
    return Add(
        target.url.key,
        request,
        at,
        url=target.url.address,
        original=target.original,
        given=target.given,
        role="page" if target.page_only else "own",
        trusted=trusted,
        resume=resume,
        revisit=revisit,
    )


def move(target: Target, visit: Visit, at: float) -> Add:
    """Adds a target where another domain's target redirects to. `visit` is the redirect's next hop."""
    # A password goes only to its form.
    keep = ("login", *IDENTITY) if visit.url.fingerprint else ("login",)
    return Add(
        hashlib.sha256(f"{target.key} {visit.url.key}".encode()).hexdigest()[:32],
        target.requests[-1],
        at,
        url=visit.url.address,
        original=visit.url.link,
        given=for_another_domain(target.given, keep) | {"depth": target.settings.depth},
        role="moved",
        via=list(visit.via),
        father=visit.father,
    )


def for_another_domain(given: Given, keep: Sequence[str] = ()) -> Given:
    """The settings without those that are for the target's own site only."""
    return {name: value for name, value in given.items() if name in keep or name not in _OWN}
