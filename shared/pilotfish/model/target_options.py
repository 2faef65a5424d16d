"""A target's settings as Python's keywords, written out for type checkers."""

import os
from collections.abc import Mapping, Sequence
from datetime import timedelta
from typing import Any, Literal, TypedDict

from pilotfish.model.requests import Method


class TargetOptions(TypedDict, total=False):
    depth: int | None
    max_pages: int
    delay: timedelta | float
    concurrency: int
    include: Sequence[str]
    exclude: Sequence[str]
    sitemap: bool | str
    headers: Mapping[str, str]
    method: Method
    body: str | None
    login: dict[str, Any] | None
    every: timedelta | str | None
    every_max: timedelta | str | None
    cron: str | None
    timezone: str | None
    select: str | None
    ignore: Sequence[str]
    ignore_order: bool
    when: Sequence[str]
    template: str | os.PathLike[str] | None  # only `crawl` takes a path
    notify: Sequence[str]
    on_finish: Sequence[str]
    quiet: str | None
    digest: timedelta | str | None
    direct: bool
    blobs: Literal["page", "warc"]
    scope: Literal["domain", "subdomains", "any"]
    max_domains: int
    ban_pattern: str | None
    robots: Literal["all", "txt", "none"]
    history: int
    remove: Sequence[str]
    product: bool
    confirm: bool
    render: Literal["never", "auto", "always"]
    wait_for: str | None
    screenshot: bool
    name: str | None
    tags: Sequence[str]
    compare: Literal["page", "main"]
    compare_links: bool
    trust: str | None
    steps: Sequence[dict[str, Any]] | None
    group: str | None
    files: Literal["documents", "all"]
    max_bytes: int | str | None
    max_time: timedelta | str | None
    keep: timedelta | str | None
