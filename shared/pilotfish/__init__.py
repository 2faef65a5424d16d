"""Pilotfish: a serverless web crawler and page monitor."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pilotfish.entry.client import Client, connect, scrape
    from pilotfish.entry.stored_page import StoredPage
    from pilotfish.extract.page import Page
    from pilotfish.runtime.errors import InputError, PilotfishError

__all__ = ["Client", "InputError", "Page", "PilotfishError", "StoredPage", "connect", "scrape"]

_MODULES = {
    "InputError": "runtime.errors",
    "PilotfishError": "runtime.errors",
    "Page": "extract.page",
    "StoredPage": "entry.stored_page",
}

if not TYPE_CHECKING:  # a type checker would take it to mean that every name exists

    def __getattr__(name: str) -> object:
        """Names load on first use: the function app imports this package, and cold starts are billed."""
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_MODULES.get(name, 'entry.client')}"), name)

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
