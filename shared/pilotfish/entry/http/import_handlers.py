"""What the routes that take another page monitor's file answer."""

import io
from typing import TYPE_CHECKING

import azure.functions as func

from pilotfish.context import AppContext
from pilotfish.entry.http.replies import Answer
from pilotfish.model.validate import validate_settings

if TYPE_CHECKING:
    from pilotfish.operations.importers.plan import ImportPlan


class ImportHandlers:
    _app: AppContext

    def import_watches(
        self, request: func.HttpRequest, every: str, tag: str, invalid: str, update: str
    ) -> Answer:
        return _plan(request, every, tag).carry_out(
            self._app, skip_invalid=invalid == "skip", update=update == "true", dry_run=False
        )

    def preview_import(
        self, request: func.HttpRequest, every: str, tag: str, invalid: str, update: str
    ) -> Answer:
        return _plan(request, every, tag).carry_out(
            self._app, skip_invalid=invalid == "skip", update=update == "true", dry_run=True
        )


def _plan(request: func.HttpRequest, every: str, tag: str) -> "ImportPlan":
    from pilotfish.operations.importers.plan import plan_import

    defaults = validate_settings({"every": every, "tags": tag})
    return plan_import(io.BytesIO(request.get_body()), "the file", defaults)
