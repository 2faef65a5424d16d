"""Listing, pausing, resuming and removing targets."""

from collections.abc import Callable, Iterator, Sequence
from typing import Annotated, Literal, NotRequired, TypedDict
from urllib.parse import unquote

from msgspec import Meta

from pilotfish.context import AppContext
from pilotfish.model.given_url import read_url
from pilotfish.model.labels import has_tag, read_tags, wanted_tags
from pilotfish.model.settings import SETTINGS
from pilotfish.model.status import TargetRecord
from pilotfish.model.validate import Given
from pilotfish.operations.choice import choose, domains_for, open_domains
from pilotfish.operations.declaration import operation
from pilotfish.operations.domain_view import DomainView
from pilotfish.operations.search_box import matcher, searchable
from pilotfish.operations.submit import submit
from pilotfish.operations.types import Limit, Next, PageUrl, Tags, TargetNames, cursor
from pilotfish.runtime.errors import InputError, NotFoundError
from pilotfish.storage.records import commands
from pilotfish.storage.records.targets import Target
from pilotfish.urls.url import Url, domain_of

MAX_DOMAINS_OPENED = 50  # for one part of a list


class Targets(TypedDict):
    targets: list[TargetRecord]
    next: Next


class TargetAsGiven(TargetRecord):
    given: Given


class Managed(TypedDict):
    targets: int
    by_domain: dict[str, int]
    paused: NotRequired[Annotated[int, Meta(description="Those that a resume has left paused, if any.")]]


def list_targets(
    app: AppContext, domain: str | None = None, tags: Sequence[str] = ()
) -> Iterator[TargetRecord]:
    """Each target's `url`, its settings with the secrets masked, and how it is doing."""
    tags = wanted_tags(tags)
    views = [DomainView.of(app, domain_of(domain))] if domain else open_domains(app, domains_for(app, tags))
    is_wanted = _filter(tags, "")
    for view in views:
        yield from map(view.describe, filter(is_wanted, view.targets()))


@operation("GET targets", name="list_targets")
def some_targets(
    app: AppContext,
    domain: Annotated[str, Meta(description="Only this domain's.")] = "",
    tag: Annotated[str, Meta(description="Only those with this tag, or any of several, with commas.")] = "",
    search: Annotated[str, Meta(description="Only those with these words in their URL, name or tags.")] = "",
    sort: Annotated[Literal["url"] | None, Meta(description="The order of one domain's.")] = None,
    after: Annotated[str, cursor("[!-.0-~]+/[0-9a-f]{0,32}")] = "",
    limit: Limit = 100,
) -> Targets:
    """List targets, with their secrets masked.

    The cursor is a domain and the last key given from it. With no key, that domain is finished.
    With `sort`, the key is replaced by how many have been given, in hexadecimal.
    """
    last_domain, _, last_key = after.partition("/")
    is_wanted = _filter(tags := read_tags(tag), search)
    if sort:
        if not domain:
            raise InputError("sort orders one domain's targets: give domain too")
        view, start = DomainView.of(app, domain_of(domain)), int(last_key or "0", 16)
        wanted = sorted(filter(is_wanted, view.targets()), key=lambda target: target.url)
        following_part = f"{view.name}/{start + limit:x}" if start + limit < len(wanted) else None
        return {"targets": list(map(view.describe, wanted[start : start + limit])), "next": following_part}
    if domain:
        views, more = iter([DomainView.of(app, domain_of(domain))]), False
    else:
        following = app.registry.domain_page(last_domain, MAX_DOMAINS_OPENED + 1)
        unfinished = app.registry.domain(last_domain) if last_key else None
        opened = [*filter(None, [unfinished]), *following[:MAX_DOMAINS_OPENED]]
        views = (DomainView(app, each) for each in opened if not tags or each.may_have_tag(tags))
        more = len(following) > MAX_DOMAINS_OPENED
    found: list[TargetRecord] = []
    for view in views:
        for target in sorted(view.targets(), key=lambda target: target.key):
            if is_wanted(target) and (view.name != last_domain or target.key > last_key):
                if len(found) == limit:
                    return {"targets": found, "next": after}
                found.append(view.describe(target))
                after = f"{view.name}/{target.key}"
    return {"targets": found, "next": f"{opened[-1].name}/" if more else None}


def _filter(tags: Sequence[str], search: str) -> Callable[[Target], bool]:
    matches = matcher(search)

    def is_wanted(target: Target) -> bool:
        own = target.settings
        if tags and not has_tag(own.tags, tags):
            return False
        return not search or matches(
            searchable(domain_of(target.url), unquote(target.url), own.name, *own.tags)
        )

    return is_wanted


@operation("GET target", name="target")
def target_as_given(app: AppContext, url: PageUrl) -> TargetAsGiven:
    """One target, with the settings that it was given."""
    view, target = find_target(app, read_url(url).url)
    given = {"depth": 0} if target.role == "page" else target.given
    shown = {name: SETTINGS[name].public(value) for name, value in given.items() if name in SETTINGS}
    return {**view.describe(target), "given": shown}


def find_target(app: AppContext, url: Url) -> tuple[DomainView, Target]:
    view = DomainView.of(app, url.domain)
    for target in view.targets():
        if target.key == url.key:
            return view, target
    raise NotFoundError(f"that URL is not a target of {view.name}")


@operation("POST targets/pause")
def pause_targets(app: AppContext, targets: TargetNames = (), tags: Tags = ()) -> Managed:
    """Pause targets."""
    return manage(app, "pause", *targets, tags=tags)


@operation("POST targets/resume")
def resume_targets(
    app: AppContext,
    targets: TargetNames = (),
    tags: Tags = (),
    keep_paused: Annotated[
        bool | None,
        Meta(
            description="Whether a domain's targets that were paused one by one stay so. "
            "By default they do if it was paused as a whole."
        ),
    ] = None,
) -> Managed:
    """Resume targets."""
    return manage(app, "resume", *targets, tags=tags, keep_paused=keep_paused)


@operation("DELETE targets")
def remove_targets(app: AppContext, targets: TargetNames = (), tags: Tags = ()) -> Managed:
    """Remove targets and keep their pages."""
    return manage(app, "remove", *targets, tags=tags)


def manage(
    app: AppContext,
    verb: commands.Verb,
    *targets: str,
    tags: Sequence[str] = (),
    keep_paused: bool | None = None,
) -> Managed:
    """Pauses, resumes or removes the targets named by URL, domain or tag."""
    by_domain: dict[str, list[commands.Command]] = {}
    counts, left = {}, 0
    for each in choose(app, targets, tags):
        keeps = each.is_paused_whole if keep_paused is None else keep_paused
        if verb == "resume" and each.is_whole and keeps:
            by_domain[each.domain] = [
                commands.Resume(None, whole=each.domain),
                *map(commands.Resume, each.named),
            ]
            unnamed = (target for target in each.targets if target.key not in each.named)
            staying = sum(target.paused and target.paused_by != [each.domain] for target in unnamed)
            counts[each.domain], left = len(each.targets) - staying, left + staying
            continue
        keys: Sequence[str | None] = [None] if each.is_whole else [target.key for target in each.targets]
        by_domain[each.domain] = [commands.BY_VERB[verb](key) for key in keys]
        counts[each.domain] = len(each.targets)
    submit(app, by_domain)
    done = Managed(targets=sum(counts.values()), by_domain=counts)
    if left:
        done["paused"] = left
    return done
