"""What the routes answer that act on many targets at once."""

from collections.abc import Mapping
from typing import Any

import azure.functions as func

from pilotfish.context import AppContext
from pilotfish.entry.http.bodies import read_members
from pilotfish.model.labels import wanted_tags
from pilotfish.model.messages import MAX_TARGETS
from pilotfish.operations.editing import check_targets, edit_targets, read_edit
from pilotfish.operations.sync import sync_list
from pilotfish.operations.targets import manage
from pilotfish.runtime.errors import InputError, NotFoundError
from pilotfish.storage.records.commands import Verb

Answer = Mapping[str, Any]


class TargetHandlers:
    _app: AppContext

    def pause_targets(self, request: func.HttpRequest, target: str, tag: str) -> Answer:
        return self._manage("pause", request, target, tag)

    def resume_targets(self, request: func.HttpRequest, target: str, tag: str) -> Answer:
        return self._manage("resume", request, target, tag)

    def remove_targets(self, request: func.HttpRequest, target: str, tag: str) -> Answer:
        return self._manage("remove", request, target, tag)

    def check_targets(self, request: func.HttpRequest, target: str, tag: str) -> Answer:
        return check_targets(self._app, *_asked(request, target, tag))

    def edit_targets(self, request: func.HttpRequest, target: str, tag: str) -> Answer:
        lists = dict.fromkeys(("targets", "tags", "clear", "add_tags", "remove_tags"), list)
        body = read_members(request, set=dict, **lists)
        edit = read_edit(body["set"], body["clear"], body["add_tags"], body["remove_tags"])
        return edit_targets(self._app, *_named(body, target, tag), edit)

    def sync_targets(self, request: func.HttpRequest, prune: str, dry_run: str, tag: str) -> Answer:
        data, tags = request.get_body(), wanted_tags([tag] if tag else [])
        try:
            return sync_list(
                self._app, data, "the list", prune=prune == "true", dry_run=dry_run == "true", tags=tags
            )
        except NotFoundError as error:  # a template: the route itself was found
            raise InputError(*error.problems) from None

    def _manage(self, verb: Verb, request: func.HttpRequest, target: str, tag: str) -> Answer:
        whats, tags = _asked(request, target, tag)
        return {"targets": manage(self._app, verb, *whats, tags=tags)}


def _asked(request: func.HttpRequest, target: str, tag: str) -> tuple[list[str], list[str]]:
    # `target` was once the only way, and a caller's body beside it may be anything.
    has_body = request.get_body().lstrip().startswith(b"{") if target else request.get_body().strip()
    return _named(read_members(request, targets=list, tags=list) if has_body else {}, target, tag)


def _named(body: Mapping[str, Any], target: str, tag: str) -> tuple[list[str], list[str]]:
    whats = [*body.get("targets", ()), *filter(None, [target])]
    if len(whats) > MAX_TARGETS:
        raise InputError(f"targets is a list of up to {MAX_TARGETS:,} URLs or domains")
    return whats, [*body.get("tags", ()), *filter(None, [tag])]
