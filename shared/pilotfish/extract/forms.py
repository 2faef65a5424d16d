"""Reads a page's login form as a browser would submit it."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from selectolax.lexbor import LexborNode

    from pilotfish.extract.page import Page

_CONTROLS = ":is(input, button, select, textarea):not([disabled])"
_NOT_TYPED = ("hidden", "checkbox", "radio", "submit", "image", "button", "reset", "file", "select")
_MOST_FORMS = 50
_LONGEST_LABEL = 80
LOGS_IN = re.compile(
    r"(log|sign)[-_ ]?(in|on)|anmelden|einloggen|connexion|connecter|iniciar|entrar|acced|inloggen|logga in"
    r"|zaloguj|войти|ログイン|登录|로그인"
)
_DOES_ELSE = re.compile(
    r"forgot|lost|reset|recover|vergessen|oubli|olvid|dimentic|regist|sign[-_ ]?up|create|cancel|abbrechen"
    r"|annuler|help|guest|magic|link|code|passkey|sso\b|\b(with|mit|avec|con|via) "
)


@dataclass(frozen=True)
class Form:
    action: str | None  # None unless it is http(s)
    is_post: bool
    values: list[tuple[str, str]] = field(repr=False)  # what it sends if nothing is typed
    names: set[str]
    blank: dict[str, str]  # the type of each input that waits for typing, by name
    labels: dict[str, str]  # what the page calls each of those


def login_form(page: Page, names: Collection[str]) -> Form | None:
    """The form with the most of these input names. Ties go to fewer blanks, to avoid a sign-up form."""
    nodes = page.css("form")[:_MOST_FORMS] if page.kind == "html" else []
    forms = [form for node in nodes if not (form := _form(page, node, names)).names.isdisjoint(names)]

    def misfit(form: Form) -> tuple[int, int, int]:
        return -len(form.names & {*names}), *_size(form)

    return min(forms, key=misfit, default=None)


def inputs_to_log_in(page: Page) -> list[tuple[str, str, str]]:
    """The name, type and label of each input that the login form waits for. Empty if there is no form."""
    passwords = page.css("input[type=password i][name]") if page.kind == "html" else []
    forms = (login_form(page, [_get(node, "name")]) for node in passwords[:_MOST_FORMS])
    form = min(filter(None, forms), key=_size, default=None)
    return [(name, kind, form.labels[name]) for name, kind in form.blank.items()] if form else []


def input_names(page: Page) -> list[str]:
    inputs = page.css("input[name]") if page.kind == "html" else []
    return [*dict.fromkeys(_get(node, "name") for node in inputs if _kind(node) not in _NOT_TYPED)]


def shows(page: Page, selector: str) -> bool:
    return page.kind == "html" and bool(page.css(selector))


def _form(page: Page, node: LexborNode, given: Collection[str]) -> Form:
    # A form that opens inside a table is parsed as empty, though browsers give it the inputs that follow.
    controls = node.css(_CONTROLS) or (node.parent.css(_CONTROLS) if node.parent else [])
    if own_id := _get(node, "id"):
        inside = {each.mem_id for each in controls}
        controls += [
            each
            for each in page.css(f"{_CONTROLS}[form]")
            if _get(each, "form") == own_id and each.mem_id not in inside
        ]
    buttons = (each for each in controls if _kind(each) in ("submit", "image"))
    button = min(buttons, key=lambda each: _misfit(each, given), default=node)
    if button is not node and all(_misfit(button, given)):
        button = node  # its only buttons do something else, so it is sent as a script would send it
    action = _get(button, "formaction") or _get(node, "action")
    named = {each: name for each in controls if (name := _get(each, "name"))}
    values = [(name, value) for each, name in named.items() for value in _values(each, button)]
    blank = {name: each for each, name in named.items() if _is_blank(each)}
    labels = {_get(each, "for"): each for each in reversed(page.css("label[for]"))}
    return Form(
        page.absolute_url(action) if action else page.url,
        (_get(button, "formmethod") or _get(node, "method")).lower() == "post",
        values,
        set(named.values()),
        {name: _kind(each) for name, each in blank.items()},
        {name: _label(each, labels) for name, each in blank.items()},
    )


def _size(form: Form) -> tuple[int, int]:
    """Smaller for a login form than for one to sign up with."""
    return [*form.blank.values()].count("password"), len(form.blank)


def _label(control: LexborNode, by_id: Mapping[str, LexborNode]) -> str:
    """What a person reads beside it or in it. Empty if there is nothing."""
    own_id, around = _get(control, "id"), control.parent
    while around and around.tag != "label":
        around = around.parent
    texts = [each.text(separator=" ") for each in (by_id.get(own_id) if own_id else None, around) if each]
    texts += [_get(control, name) for name in ("aria-label", "placeholder", "title")]
    cleaned = (" ".join(text.split()).strip(" :*")[:_LONGEST_LABEL] for text in texts)
    return next(filter(None, cleaned), "")


def _misfit(button: LexborNode, given: Collection[str]) -> tuple[bool, ...]:
    """Lowest for the button that logs in. One that the login's fields name is meant."""
    shown = " ".join([button.text(), *(_get(button, each) for each in ("value", "alt", "aria-label"))])
    words = " ".join([shown, *(_get(button, each) for each in ("name", "id", "formaction"))]).lower()[:500]
    does_else = "formnovalidate" in button.attributes or _DOES_ELSE.search(words) is not None
    says_else, is_named_else = (LOGS_IN.search(each) is None for each in (shown.lower()[:500], words))
    return _get(button, "name") not in given, does_else, says_else, is_named_else


def _values(control: LexborNode, button: LexborNode) -> Iterator[str]:
    kind = _kind(control)
    if kind in ("checkbox", "radio"):
        if "checked" in control.attributes:
            yield _get(control, "value") if "value" in control.attributes else "on"
    elif kind == "select":
        for option in control.css("option[selected]") or control.css("option")[:1]:
            yield _get(option, "value") if "value" in option.attributes else option.text().strip()
    elif kind == "textarea":
        yield control.text()
    elif kind not in _NOT_TYPED or kind == "hidden" or control.mem_id == button.mem_id:
        yield _get(control, "value")


def _is_blank(control: LexborNode) -> bool:
    return _kind(control) not in _NOT_TYPED and not _get(control, "value")


def _kind(control: LexborNode) -> str:
    usual = {"input": "text", "button": "submit"}.get(control.tag or "")
    return (_get(control, "type").lower() or usual) if usual else control.tag or ""


def _get(node: LexborNode, attribute: str) -> str:
    return node.attributes.get(attribute) or ""
