"""Which of a page's stored versions would have alerted under other rules. Nothing is written or fetched."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Annotated, NotRequired, TypedDict, cast

from pilotfish.context import AppContext
from pilotfish.extract.document import ParseError, read_document
from pilotfish.extract.templates.toml import Template
from pilotfish.fetch.messages import Response
from pilotfish.model.conditions import check_conditions, group_verbs
from pilotfish.model.settings import JsonSchema, TargetSettings, target_schema
from pilotfish.model.status import Event
from pilotfish.model.validate import Given, TargetRequest, read_target
from pilotfish.monitor.items import take_item
from pilotfish.monitor.rules import COMPARISON_SETTINGS, ComparisonRules
from pilotfish.monitor.versions import Versions
from pilotfish.operations.declaration import Body, operation
from pilotfish.operations.domain_view import DomainView
from pilotfish.operations.pages import stored_page
from pilotfish.operations.types import Time, iso
from pilotfish.runtime.errors import InputError, NotFoundError
from pilotfish.storage.errors import Missing
from pilotfish.storage.records.alerts import Alert
from pilotfish.storage.records.items import ItemVersion
from pilotfish.storage.records.pages import PageRow
from pilotfish.storage.records.store import DomainStore
from pilotfish.storage.records.versions import Version
from pilotfish.urls.url import Url, parse_address

RULES = (*COMPARISON_SETTINGS, "when")
_MAX_REDIRECTS = 10


class Replayed(TypedDict):
    number: int
    at: Time
    problem: str | None
    alerts: list[Event]
    key: NotRequired[str]  # an item's


class Backtest(TypedDict):
    url: str
    rules: Given
    alerts: int
    versions: list[Replayed]
    notes: list[str]


class _Scratch(DomainStore):
    """Reads the domain's blobs, and keeps in memory what it is given to store."""

    def __init__(self, store: DomainStore) -> None:
        super().__init__(store.account, store.domain, store.place)
        self.blobs: dict[str, bytes] = {}

    def blob(self, name: str, offset: int | None = None, length: int | None = None) -> bytes:
        return self.blobs[name] if name in self.blobs else super().blob(name, offset, length)

    def put_blob(self, name: str, data: bytes, content_type: str) -> None:
        self.blobs[name] = data


def _rules_schema() -> JsonSchema:
    example = {"url": "https://shop.example/", "select": ".price", "when": ["price fell by 10%"]}
    return target_schema(RULES) | {
        "examples": [example],
        "description": "A rule that is left out is the target's own.",
    }


@operation("POST page/backtest", stores=False)
def backtest(
    app: AppContext,
    request: Annotated[TargetRequest, Body(read_target, _rules_schema)],
    *,
    template: Template | None = None,
) -> Backtest:
    """Which of a page's stored versions would have alerted under other rules.

    The request's rules replace the target's own, one by one. `template` is one that is not stored.
    """
    if others := [name for name in request.given if name not in RULES]:
        raise InputError(f"a backtest takes {', '.join(RULES)}, and not {', '.join(others)}")
    view, listing, row, own = _past_of(app, request.url)
    given = dict(request.given)
    if template or given.get("template") or given.get("product"):  # one way of extracting replaces the other
        given = {"template": None, "product": False} | given
    tried = TargetSettings.from_given(given)
    settings = replace(own, **{name: getattr(tried, name) for name in given if name in RULES})
    if settings.template:
        app.templates.named(settings.template)
    in_memory = replace(settings, blobs="page", history=1)
    comparison = ComparisonRules(app.templates, in_memory, row.url, compares=True, template=template)
    if comparison.template and comparison.template.field_names:
        check_conditions(settings.when, comparison.template.field_names)
    if comparison.items is None:
        versions = list(_replay(_Scratch(view.store), row, comparison))
        is_other_part = bool(template) or any(name in COMPARISON_SETTINGS for name in request.given)
        notes = list(_unknowns(row, versions, is_other_part and bool(row.compare_hash)))
    elif template or request.given.keys() & {"template", "remove", "select", "compare", "compare_links"}:
        raise InputError(
            "a listing's past is kept as its items' fields, so only when and ignore can be tried"
        )
    else:
        versions = sorted(_replay_items(view, listing, settings), key=lambda each: each["at"])
        notes = ["each item's oldest kept version is its baseline, unless it came after the first pass"]
    if group_verbs(settings.when):
        notes.append("a rule about the cheapest depends on other pages, and is not replayed")
    return {
        "url": row.url,
        "rules": {name: value for name, value in settings.public().items() if name in RULES},
        "alerts": sum(len(version["alerts"]) for version in versions),
        "versions": versions,
        "notes": notes,
    }


def _past_of(app: AppContext, url: Url) -> tuple[DomainView, str, PageRow, TargetSettings]:
    """The domain that has its versions, its listing's key there, its page, and the rules in force."""
    home = DomainView.of(app, url.domain)
    key = home.listing_key(url)
    if target := home.all_targets.get(key):
        view, copy = home.at_destination(target)
        if copy is not target:  # the copy's settings follow an edit only at the next check
            return view, copy.key, watched_row(view.store, copy.spec.url), target.settings
    row = watched_row(home.store, url)
    return home, key, row, home.settings_for(row)


def replay(store: DomainStore, row: PageRow, settings: TargetSettings) -> Iterator[Replayed]:
    """What each stored version would have sent under rules with no template."""
    in_memory = replace(settings, blobs="page", history=1)
    return _replay(_Scratch(store), row, ComparisonRules(None, in_memory, row.url, compares=True))


def watched_row(store: DomainStore, url: Url) -> PageRow:
    """A watch compares the page where its redirects end. For another domain, give its copy's URL."""
    row = store.page(url.key)
    for _ in range(_MAX_REDIRECTS):
        if row is not None and row.status == "redirected":
            if (onward := parse_address(row.redirect_url)).domain != store.domain:
                raise NotFoundError(f"that URL redirects to {onward.link}; give that one")
            row = store.page(onward.key)
    if row is None or not row.versions:
        raise NotFoundError("no version is stored for that URL; see `pilotfish show`")
    return row


def _replay(store: _Scratch, stored: PageRow, comparison: ComparisonRules) -> Iterator[Replayed]:
    """Give each body, at its own time, to what decides at a check."""
    url, row = parse_address(stored.url), PageRow(stored.key, stored.url, stored.original_url)
    for version in stored.versions:
        headers = {"content-type": version.content_type}
        try:
            page = stored_page(store, stored, version)
            document = read_document(url, page.body, headers)
        except (Missing, ParseError) as error:
            yield _result(version, "its body was deleted" if isinstance(error, Missing) else str(error), [])
            continue
        read, versions = comparison.read(page), Versions(store, url, row, comparison)
        row.title, row.visited_count = document.title, version.number
        if not read.is_no_page:
            response = Response(200, headers, page.body, None, 0, 0, False)
            versions.take(response, document, read, version.at, is_news=False)
        for name in versions.garbage:
            del store.blobs[name]
        futile = (
            ""
            if read.problem
            else comparison.why_cannot_hold(read, (name for each in row.versions for name in each.fields))
        )
        yield _result(version, read.problem or futile, [*versions.alerts])


def _replay_items(view: DomainView, listing: str, rules: TargetSettings) -> Iterator[Replayed]:
    began_at = min((item.first_seen_at for item in view.items(listing)), default=0)
    for stored in view.items(listing):
        item, first = replace(stored, past={}, versions=[], prices=None), stored.versions[0]
        if first.change != "added" or first.at == began_at:
            item.versions = [first]
        for version in stored.versions[len(item.versions) :]:
            alerts = take_item(item, None if version.change == "gone" else version.fields, rules, version.at)
            yield {**_result(version, "", alerts), "key": item.key}


def _result(version: Version | ItemVersion, problem: str, alerts: list[Alert]) -> Replayed:
    return {
        "number": version.number,
        "at": iso(version.at),
        "problem": problem or None,
        "alerts": [cast(Event, alert.payload()) for alert in alerts],
    }


def _unknowns(row: PageRow, versions: list[Replayed], is_other_part: bool) -> Iterator[str]:
    readable = [version["number"] for version in versions if not version["problem"]]
    if len(readable) < 2:
        yield f"these rules can read {len(readable)} of the versions, so there is nothing to compare"
    else:
        yield f"version {readable[0]} is the baseline, which never alerts"
    if (first := row.versions[0].number) > 1:
        yield f"the versions before {first} are no longer kept, so the conditions know nothing earlier"
    if is_other_part:
        yield (
            "a version was stored only when the rules of its time saw a change, so a change that only "
            "these rules see may be missing, or show later than it happened"
        )
    yield "failed checks, redirects and unconfirmed changes leave no version, and are not replayed"
