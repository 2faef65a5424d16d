"""What the routes behind the dashboard's forms and a page's history answer."""

import base64

import azure.functions as func

from pilotfish.context import AppContext
from pilotfish.entry.http.bodies import read_members
from pilotfish.entry.http.replies import Answer
from pilotfish.lists.targets import read_target_list
from pilotfish.model.addresses import mask_address, read_addresses
from pilotfish.model.given_url import read_url
from pilotfish.model.messages import MAX_PROBLEMS, MAX_TARGETS
from pilotfish.model.settings import SETTINGS
from pilotfish.model.validate import validate_settings, validate_target, with_defaults
from pilotfish.operations import drafts, pages, templates
from pilotfish.operations.alerts import send_test
from pilotfish.operations.backtest import RULES
from pilotfish.operations.targets import add_targets
from pilotfish.runtime.errors import InputError, NotFoundError
from pilotfish.storage.errors import Missing

_MOST_ADDRESSES = 5  # each may take 30 s, and Azure waits for 230


class FormHandlers:
    _app: AppContext

    def settings_schema(self) -> Answer:
        from pilotfish.model.schema import form_schema  # it loads pydantic

        schema = form_schema()
        for name in RULES:  # those that a backtest takes
            schema["properties"][name]["x-rule"] = True
        return schema

    def target(self, url: str) -> Answer:
        view, target = drafts.find_target(self._app, read_url(url).url)
        given = {"depth": 0} if target.role == "page" else target.given
        shown = {name: SETTINGS[name].public(value) for name, value in given.items() if name in SETTINGS}
        return {**view.describe(target), "given": shown}

    def add_list(self, request: func.HttpRequest) -> Answer:
        body = read_members(request, text=str, base64=str, name=str, settings=dict)
        try:
            data = base64.b64decode(body["base64"], validate=True) or body["text"].encode()
        except ValueError:
            raise InputError("base64 must be the file in base64") from None
        listed, settings = read_target_list(data, body["name"][:100] or "the list"), {}
        problems = listed.problems[:MAX_PROBLEMS]
        if more := len(listed.problems) - len(problems):
            problems.append(f"and {more:,} more problems")
        try:
            settings = validate_settings(body["settings"])
        except InputError as error:
            problems += error.problems
        if len(listed.targets) > MAX_TARGETS:
            problems.append(f"a list holds at most {MAX_TARGETS:,} targets")
        if problems:
            raise InputError(*problems)
        targets = [with_defaults(target, settings) for target in listed.targets]
        try:
            done = add_targets(self._app, targets)
        except NotFoundError as error:  # a template: the route itself was found
            raise InputError(*error.problems) from None
        domains = list(dict.fromkeys(target.url.domain for target in targets))
        done["warnings"][:0] = listed.warnings
        return {"accepted": len(targets), "domains": domains, **done}

    def preview(self, request: func.HttpRequest) -> Answer:
        body = read_members(request, target=dict, clear=list, find=str, template_source=str)
        target = validate_target(body["target"])
        return drafts.preview_draft(self._app, target, body["clear"], body["find"], body["template_source"])

    def test_alerts(self, request: func.HttpRequest) -> Answer:
        body = read_members(request, notify=list, url=str)
        addresses = read_addresses(body["notify"]) if body["notify"] else []
        if body["url"]:
            addresses += drafts.find_target(self._app, read_url(body["url"]).url)[1].settings.notify
        if not 1 <= len(addresses) <= _MOST_ADDRESSES:
            raise InputError(f"notify: give from 1 to {_MOST_ADDRESSES} addresses to test")
        results = ({"to": mask_address(each), "error": send_test(self._app, each)} for each in addresses)
        return {"results": list(results)}

    def list_templates(self) -> Answer:
        return {"templates": templates.list_templates(self._app)}

    def template(self, name: str) -> Answer:
        return {"name": name, "source": self._app.templates.source(name)}

    def save_template(self, request: func.HttpRequest) -> Answer:
        return templates.save_template(self._app, **read_members(request, name=str, source=str))

    def remove_template(self, name: str) -> Answer:
        self._app.templates.remove(name)
        return {"name": name}

    def page_diff(self, url: str, old: int, new: int, part: str) -> Answer:
        try:
            return pages.page_diff(self._app, url, old, new, whole=part == "whole")
        except Missing:
            raise NotFoundError("one of those versions has just been replaced; ask again") from None

    def page_source(self, url: str, version: int | None) -> Answer:
        try:
            return pages.page_source(self._app, url, version)
        except Missing:
            raise NotFoundError("that version has just been replaced; ask again") from None
