"""What a form lets a user point at: the parts of a page, and the inputs of its login form."""

import base64
from dataclasses import replace
from typing import Annotated, TypedDict

from msgspec import Meta

from pilotfish.context import AppContext
from pilotfish.extract.forms import inputs_to_log_in
from pilotfish.extract.page import read_safely
from pilotfish.extract.templates.places import Place, places_in
from pilotfish.fetch.chain import CannotShow
from pilotfish.operations.declaration import operation
from pilotfish.operations.drafts import Cleared, Editing, NewTarget, Unsaved
from pilotfish.operations.preview import RenderedPage, site_failures_as_input_errors
from pilotfish.runtime.errors import InputError, Problem


class Pickable(TypedDict):
    picture: Annotated[str | None, Meta(description="A JPEG in base64.")]
    why_no_picture: str | None
    places: list[Place]
    truncated: bool


class LoginInput(TypedDict):
    name: str
    type: str
    label: Annotated[str | None, Meta(description="What the page calls it.")]


class LoginInputs(TypedDict):
    url: str
    inputs: list[LoginInput]


@operation("POST pick", fetches=True)
def pick(app: AppContext, target: NewTarget, clear: Cleared = (), editing: Editing = "") -> Pickable:
    """Fetch a page, and give its picture and a selector for each of its parts.

    The reply holds all that any click needs, so nothing is kept between requests.
    """
    unsaved = Unsaved.read(app, target, clear, editing)
    rules, why_not = unsaved.rules, None
    pictured = replace(rules, render="always", screenshot=True, select=None, template=None, product=False)
    with site_failures_as_input_errors():
        try:
            page = unsaved.fetch(app, pictured, wants_boxes=True)
        except CannotShow as error:
            if rules.render == "always":
                raise
            page, why_not = unsaved.fetch(app, replace(rules, render="never")), str(error)
        shown = page if isinstance(page, RenderedPage) else None
        places, is_whole = places_in(page, shown.served if shown and rules.render == "never" else None)
    if shown and not shown.picture:
        why_not = "the page was still changing after its steps"
    return {
        "picture": base64.b64encode(shown.picture).decode() if shown and shown.picture else None,
        "why_no_picture": why_not,
        "places": places,
        "truncated": not is_whole,
    }


@operation("POST login/inputs", fetches=True)
def login_inputs(
    app: AppContext, target: NewTarget, clear: Cleared = (), editing: Editing = ""
) -> LoginInputs:
    """Fetch a page without logging in, and name what its login form asks for.

    `url` is where its redirects end, so a page behind the login leads to the form.
    """
    unsaved = Unsaved.read(app, target, clear, editing)
    with site_failures_as_input_errors():
        page = unsaved.fetch(app, replace(unsaved.rules, login=None, render="never"))
        inputs = read_safely(inputs_to_log_in, page)
    if not inputs:
        advice = "give the page that has the form, or log in with steps if a script makes it"
        raise InputError(Problem(f"{page.url} has no form with a password: {advice}", "login"))
    return {
        "url": page.url,
        "inputs": [{"name": name, "type": kind, "label": label or None} for name, kind, label in inputs],
    }
