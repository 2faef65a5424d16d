"""Finding the targets that a user means by URLs, domains and tags."""

from collections import defaultdict, deque
from collections.abc import Collection, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass

from pilotfish.context import AppContext
from pilotfish.model.given_url import read_url
from pilotfish.model.labels import has_tag, wanted_tags
from pilotfish.model.problems import printable, quoted, quoted_url
from pilotfish.operations.domain_view import DomainView, one_of
from pilotfish.runtime.errors import InputError, NotFoundError
from pilotfish.storage.records.registry import Domain
from pilotfish.storage.records.targets import Target
from pilotfish.urls.url import domain_of

_READERS = 8


@dataclass(frozen=True)
class Chosen:
    domain: str
    targets: list[Target]
    is_whole: bool = False  # the domain itself was named
    is_paused_whole: bool = False
    named: Collection[str] = ()  # the keys of those that were named by URL or tag, and not only by domain


def domains_for(app: AppContext, tags: Collection[str], also: Collection[str] = ()) -> list[Domain]:
    """Those that may have a target with any of the tags, and those named in `also`. With no tags, all."""
    return [
        each for each in app.registry.domains() if not tags or each.name in also or each.may_have_tag(tags)
    ]


def open_domains(app: AppContext, domains: Iterable[Domain]) -> Iterator[DomainView]:
    """In order of name. A few are read ahead in parallel, and only those are in memory."""
    pending: deque[Future[DomainView]] = deque()
    with ThreadPoolExecutor(_READERS, "domains") as readers:
        for domain in sorted(domains, key=lambda each: each.name):
            pending.append(readers.submit(DomainView, app, domain))
            if len(pending) >= _READERS:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()


def choose(app: AppContext, whats: Sequence[str], tags: Sequence[str] = ()) -> list[Chosen]:
    """The targets of all of `whats`, or of the fleet, that have any of `tags`.

    Each of `whats` is a URL, a domain, or else a tag. One that names nothing is an error.
    """
    tags = wanted_tags(tags)
    if not (whats or tags):
        raise InputError("name the targets by URL, domain or tag")
    urls: defaultdict[str, dict[str, str]] = defaultdict(dict)
    words: dict[str, str] = {}  # each with the domain that it may be
    for what in whats:
        if "/" in what and not what.startswith("tag:"):
            url = read_url(what).url
            urls[url.domain][url.key] = what
        else:
            words[what] = ""
            with suppress(InputError):
                words[what] = "" if what.startswith("tag:") else domain_of(what)
    named = app.registry.some({*urls, *words.values()} - {""})
    whole = named.keys() & set(words.values())
    # A word that looks like a domain is never taken for a tag, since `remove` would then act on a guess.
    lost = [domain for domain in words.values() if domain not in named and "." in domain]
    _refuse([f"nothing is stored for {domain}" for domain in lost])
    named_tags = [word.removeprefix("tag:") for word, domain in words.items() if domain not in named]

    found, seen_tags = [], set[str]()
    domains = named.values() if whats and not named_tags else domains_for(app, [*named_tags, *tags], named)
    for view in open_domains(app, domains):
        takes_all, targets, keys = view.name in whole or not whats, [], set[str]()
        urls[view.name] = {_key_of(view, key, what): what for key, what in urls[view.name].items()}
        for target in view.targets():
            own = target.settings.tags
            seen_tags.update(own)
            if urls[view.name].pop(target.key, "") or has_tag(own, named_tags):
                keys.add(target.key)
            if (takes_all or target.key in keys) and (not tags or has_tag(own, tags)):
                targets.append(target)
        if (is_whole := view.name in whole and not tags) or targets:
            found.append(Chosen(view.name, targets, is_whole, view.is_paused_whole, keys))
    unknown = [what for each in urls.values() for what in each.values()]
    _refuse(
        [f"{quoted_url(what)} is not a target" for what in unknown]
        + [f"there is no domain or tag {quoted(tag)}" for tag in named_tags if not has_tag(seen_tags, [tag])]
        + [no_such_tag(tag, bool(whats)) for tag in tags if not has_tag(seen_tags, [tag])]
    )
    _refuse([] if found else [no_such_tag(", ".join(tags), among_some=True)])
    return found


def no_such_tag(tag: str, among_some: bool = False) -> str:
    return f'{"none of those targets" if among_some else "no target"} has the tag "{printable(tag)}"'


def _key_of(view: DomainView, key: str, what: str) -> str:
    if key in view.all_targets:
        return key
    url = view.meant_by(read_url(what).url)
    _refuse(
        one_of(variants) if url.key not in view.all_targets and (variants := view.variants_of(url)) else []
    )
    return url.key


def _refuse(problems: Sequence[str]) -> None:
    if problems:
        raise NotFoundError(*problems)
