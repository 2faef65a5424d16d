"""The settings by which a page is fetched, compared and kept, when several targets may share it."""

from collections.abc import Sequence

from msgspec import Struct

from pilotfish.crawl.pipeline.outcome import PageContext
from pilotfish.model.settings import TargetSettings
from pilotfish.monitor.versions import Audience, Reader
from pilotfish.storage.records.pages import PageRow
from pilotfish.storage.records.targets import TargetSpec


class SharedSettings(Struct, frozen=True):
    comparing: TargetSpec  # all use one set of comparison rules, or they overwrite each other's hash
    rendering: TargetSettings
    login_owner: TargetSettings | None
    header_owner: TargetSpec | None  # another target, whose Cookie or Authorization it takes
    keep: float | None  # the longest, so that no target's history is cut short by another's
    confirms: bool
    is_shared: bool
    audience: Audience


def shared_settings(context: PageContext, row: PageRow) -> SharedSettings:
    readers, own = _readers_of(context, row), context.spec.settings
    specs = [spec for spec, _ in readers] or [context.spec]
    first = specs[0]
    # Or a target with no rights would store what a stranger sees, and each would undo the other's version.
    user = next((spec for spec in (context.spec, *specs) if spec.is_logged_in), None) if readers else None
    lends = (
        user and user is not context.spec and user.is_own(url := context.visit.url) and not url.fingerprint
    )
    return SharedSettings(
        comparing=first,
        rendering=first.settings if first.compares or own.render == "never" else own,
        login_owner=next((each for each in (own, *(spec.settings for spec in specs)) if each.login), None),
        header_owner=user if lends else None,
        keep=own.keep and _longest_keep([context.spec, *specs]),
        confirms=any(spec.settings.confirm for spec in specs),
        is_shared=bool(context.readers) or len(readers) > 1,
        audience=Audience.of(
            readers, context.crawl_readers.values(), context.spec if context.led_to else None
        ),
    )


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
