"""The settings by which a page is fetched, compared and kept, when several targets may share it."""

from collections.abc import Sequence
from dataclasses import replace

from msgspec import Struct

from pilotfish.crawl.pipeline.outcome import PageContext
from pilotfish.model.requests import merge_headers
from pilotfish.model.settings import TargetSettings
from pilotfish.monitor.versions import Audience, Reader
from pilotfish.storage.records.pages import PageRow
from pilotfish.storage.records.targets import TargetSpec


class SharedSettings(Struct, frozen=True):
    comparing: TargetSpec  # all use one set of comparison rules, or they overwrite each other's hash
    rendering: TargetSettings
    # A target with no rights takes another's, or each would undo the other's version of the page.
    login_owner: TargetSettings | None
    borrowed: TargetSpec | None  # its own spec, with another's Cookie or Authorization header
    keep: float | None  # the longest, so that no target's history is cut short by another's
    confirms: bool
    is_shared: bool
    audience: Audience


def shared_settings(context: PageContext, row: PageRow) -> SharedSettings:
    readers, own = _readers_of(context, row), context.spec.settings
    specs = [spec for spec, _ in readers] or [context.spec]
    first = specs[0]
    sharing = [context.spec, *specs]  # paused ones too, or a pause would look like a change of the page
    return SharedSettings(
        comparing=first,
        rendering=first.settings if first.compares or own.render == "never" else own,
        login_owner=next((spec.settings for spec in sharing if spec.settings.login), None),
        borrowed=_with_credentials(context, sharing) if readers else None,
        keep=own.keep and _longest_keep(sharing),
        confirms=any(spec.settings.confirm for spec in specs),
        is_shared=bool(context.readers) or len(readers) > 1,
        audience=Audience.of(
            readers, context.crawl_readers.values(), context.spec if context.led_to else None
        ),
    )


def _with_credentials(context: PageContext, specs: Sequence[TargetSpec]) -> TargetSpec | None:
    own, url = context.spec, context.visit.url
    user = next((spec for spec in specs if spec.credentials and spec.is_own(url)), None)
    if user is None or own.is_logged_in or url.fingerprint:
        return None
    headers = merge_headers(user.settings.headers, own.settings.headers if own.is_own(url) else {})
    return replace(user, settings=replace(own.settings, headers=headers, direct=user.settings.direct))


def _readers_of(context: PageContext, row: PageRow) -> list[Reader]:
    """Those that compare come first, and among them a target for just this page before a crawl."""
    if not (context.readers or context.crawl_readers):
        return []
    generations = sorted({*row.crawl_visits, context.crawl.generation if context.crawl else ""})
    crawls = (context.crawl_readers[name] for name in generations if name in context.crawl_readers)
    return sorted([*context.readers, *crawls], key=lambda reader: not reader[0].compares)


def _longest_keep(specs: Sequence[TargetSpec]) -> float | None:
    keeps = [spec.settings.keep or 0 for spec in specs]
    return max(keeps) if all(keeps) else None
