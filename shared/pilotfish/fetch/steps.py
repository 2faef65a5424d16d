"""The steps that one tab is to take, and where the tab and the secrets that it types may go."""

import html
import json
import re
from collections.abc import Callable, Mapping, Sequence
from urllib.parse import quote, quote_plus

from pilotfish.fetch.messages import Request
from pilotfish.model.secrets import REFERENCE, resolve_secrets
from pilotfish.model.steps import Step, is_value_hashed
from pilotfish.urls.url import Url

_SHORTEST_SOUGHT = 4  # a shorter secret is in most pages by chance


def is_at(url: Url, homes: Sequence[Url]) -> bool:
    return any(f".{url.domain}".endswith(f".{home.domain}") for home in homes)


def why_no_password(destination: Url, homes: Sequence[Url], sources: Sequence[Url]) -> str:
    """Empty if it is on a site that the user configured, and no downgrade from any of the `sources`."""
    if destination.origin.startswith("http:") and any(url.origin.startswith("https:") for url in sources):
        return f"{destination.origin}, without https"
    return "" if is_at(destination, homes) else f"{destination.origin}, another site"


class StepPlan:
    """Raises PilotfishError if a secret is not set.

    `homes` are URLs that the user gave, with that of the steps' own page first. A login gives `on_password`,
    which is called before its password is typed.
    """

    def __init__(
        self,
        steps: Sequence[Step],
        environ: Mapping[str, str],
        homes: Sequence[Url],
        on_password: Callable[[], object] | None = None,
    ) -> None:
        self.steps, self.homes, self.on_password = steps, homes, on_password
        self._environ = environ
        self._secrets: set[str] = set()
        self._passwords: set[str] = set()
        self._typed_at: list[Url] = []
        self.withheld = ""  # where a request was not sent, and why
        for step in steps:
            for reference in REFERENCE.finditer(step.get("value", "")):
                self._secrets |= _spellings(resolve_secrets(reference[0], environ))
            if "value" in step and not (is_value_hashed(step) or REFERENCE.search(step["value"])):
                self._secrets |= _spellings(step["value"])  # such as a PIN, which may go into a plain input

    @property
    def is_login(self) -> bool:
        return self.on_password is not None

    @property
    def entered_values(self) -> list[str]:
        """What the steps type, and any secret that they choose in a menu."""
        steps = (step for step in self.steps if "fill" in step or REFERENCE.search(step.get("value", "")))
        return [value for step in steps if (value := self.value_for(step)).strip()]

    @property
    def secret_pattern(self) -> str:
        """Matches any of the secrets, in Python and in JavaScript. Empty if there are none."""
        return "|".join(map(_pattern_of, sorted(self._secrets, key=len, reverse=True)))

    def value_for(self, step: Step) -> str:
        return resolve_secrets(step["value"], self._environ)

    def why_not_enter(self, step: Step, frame: Url | None, *, is_password: bool) -> str:
        """Empty if the step's value may be entered in that frame. A secret is guarded from then on."""
        if not (is_password or self.is_login or REFERENCE.search(step["value"])):
            return ""
        if frame is None:
            return "a sandboxed frame"
        if objection := why_no_password(frame, self.homes, [self.homes[0], *self._typed_at]):
            return objection
        self._typed_at.append(frame)
        if is_password:
            self._passwords |= _spellings(self.value_for(step))
            self._secrets |= self._passwords
        return ""

    def allows(self, request: Request, *, is_page: bool) -> bool:
        """Once a secret is typed, other sites get only GETs without it, since a body may hold it encoded."""
        if not self._typed_at:
            return True
        url, method, body = request.url, request.method, request.body or b""
        objection = why_no_password(url, self.homes, [self.homes[0], *self._typed_at])
        if not objection:
            # As a whole value, since a weak password may well be a word of the site's own paths.
            query = {pair.partition("=")[2] for pair in url.path.partition("?")[2].split("&")}
            if query.isdisjoint(self._passwords):
                return True
            self.withheld = f"{url.origin} in a URL"
            return False
        sent = " ".join([url.path, *request.headers.values(), body.decode(errors="replace")])
        has_secret = any(secret in sent for secret in self._secrets)
        if has_secret or (is_page and method != "GET"):
            self.withheld = objection
        return method == "GET" and not has_secret

    def masked(self, text: bytes) -> bytes:
        """With `***` for each secret, since a page often repeats what was typed."""
        for secret in sorted(self._secrets, key=len, reverse=True):
            text = re.sub(_pattern_of(secret).encode(), b"***", text, flags=re.IGNORECASE)
        return text


def _pattern_of(secret: str) -> str:
    if secret.isdigit():  # a postcode must not take a bite out of a price
        return rf"(?<![\d$])(?<!£)(?<!€)(?<!\d[.,]){secret}(?![.,]?\d)"
    return re.escape(secret)


def _spellings(secret: str) -> set[str]:
    """As it may stand in text, an attribute, JSON, a URL or a form."""
    if len(secret) < _SHORTEST_SOUGHT:
        return set()
    in_text, in_form = html.escape(secret, quote=False), quote_plus(secret, "*").replace("~", "%7E")
    in_markup = {in_text, in_text.replace('"', "&quot;"), html.escape(secret)}
    in_json = {json.dumps(secret, ensure_ascii=is_ascii)[1:-1] for is_ascii in (True, False)}
    return {secret, in_form, quote(secret, ""), quote(secret, "!*'()"), *in_markup, *in_json}
