"""References to app settings, which keep secrets out of lists, messages and storage."""

import re
from collections.abc import Mapping

from pilotfish.runtime.errors import InputError, PilotfishError

# Only this prefix: whoever can send a message must not be able to read the storage key.
REFERENCE = re.compile(r"\$\{(PILOTFISH_SECRET_[A-Za-z0-9_]{1,100})\}")
_ANY_REFERENCE = re.compile(r"\$\{[A-Za-z_][A-Za-z0-9_]*\}")


def resolve_secrets(text: str, environ: Mapping[str, str]) -> str:
    """Replace each ${PILOTFISH_SECRET_X} with that setting's value."""

    def value_of(reference: re.Match[str]) -> str:
        value = environ.get(reference[1], "").strip()
        if not value:
            raise PilotfishError(f"the setting {reference[1]} is not set on this instance")
        return value

    return REFERENCE.sub(value_of, text) if "${" in text else text


def check_references(text: str) -> None:
    """Refuse a reference that would otherwise be sent as it is written."""
    if _ANY_REFERENCE.search(REFERENCE.sub("", text)):
        raise InputError("only settings named like ${PILOTFISH_SECRET_NAME} can be referred to")


def mask_secret(text: str) -> str:
    return text if REFERENCE.fullmatch(text) else "***"


def check_secret(text: str, what: str = "the value") -> None:
    if text == "***":
        raise InputError(f"{what} is the mask from a listing; give the real one")
    check_references(text)
