"""The members of a record that come from reading a page's body."""

from typing import Any

from pilotfish.extract.content.main_content import Content, main_content
from pilotfish.extract.limits import ParseError, parse_in_worker
from pilotfish.extract.page import Page, read_safely

METADATA = ("language", "published_at", "author", "description", "canonical_url")


def content_members(page: Page | None, *, text: bool, markdown: bool) -> tuple[dict[str, Any], str]:
    """The members, and why the body could not be read, if it could not."""
    content, shown, problem = Content(None), None, ""
    if page is not None:
        try:
            content = main_content(page, markdown=markdown)
        except ParseError as error:
            problem = f"no {'markdown' if markdown else 'text' if text else 'metadata'}: {error}"
            content = Content(None, None if page.kind == "other" else "")
        try:
            if text and not (problem and page.kind == "other"):
                shown = parse_in_worker(_text, page) if page.kind == "html" else read_safely(_text, page)
        except ParseError as error:
            shown, problem = "", problem or f"no text: {error}"
    members = {name: getattr(content, name) for name in METADATA} | {"content_hash": content.hash}
    members |= {"text": shown} if text else {}
    return members | ({"markdown": content.markdown} if markdown else {}), problem


def _text(page: Page) -> str:
    return page.text
