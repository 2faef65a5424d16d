"""One stored body of a page. The latest has columns of its own in the page's row."""

import json
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any, Literal

from pilotfish.storage.records.fields import Fields, columns_for
from pilotfish.storage.records.schema import Schema
from pilotfish.storage.tables import Row
from pilotfish.storage.values import fit_text

Silence = Literal[
    "first",
    "same",
    "rules",
    "rendering",
    "upgrade",
    "conditions",
    "entries",
    "items",
    "unreadable",
    "paused",
    "repeat",
]
VersionTold = Literal["", "sent", Silence]  # "" if nothing watched the page
WHY_SILENT: dict[str, str] = {
    "first": "it is the first version that was compared, so it is the baseline",
    "same": "it reads the same as what was last told",
    "rules": "the rules had been edited, and the old ones saw no change",
    "rendering": "rendering was turned on or off, and the page as served showed no change",
    "upgrade": "rendering now reads more of the page, and what it read before showed no change",
    "conditions": "no condition of `when` held",
    "entries": "the feed had no new entry that was wanted",
    "items": "only its items changed, which have alerts of their own",
    "unreadable": "the rules could not read it",
    "paused": "its watches were paused, and are told when they resume",
    "repeat": "the crawl tells of this product at another address",
}


@dataclass
class Version:
    """One stored body. With an offset, the blob is a WARC file that other pages share."""

    at: float
    content_hash: str
    content_type: str
    size: int
    blob: str = ""
    offset: int | None = None
    length: int | None = None
    fields: Fields = field(default_factory=dict)
    fields_blob: str = ""  # when set, `fields` holds only the small ones
    problem: str = ""  # a watch could not read it, so it is kept for `reextract` and is no baseline
    number: int = 0  # from 1, and never used for another version of the page
    diff: str | None = None  # from the readable version before it, by the rules of its time
    diff_blob: str = ""  # holds a long diff instead
    rendered: bool = False  # the body is what a browser made of the page
    is_whole: bool = False  # rendered with its frames, scrolled content and styles, unlike in format 1
    screenshot_blob: str = ""
    told: VersionTold = ""  # whether it alerted, or why not

    @property
    def is_dom_only(self) -> bool:
        return self.rendered and not self.is_whole

    def own_blobs(self) -> list[str]:
        names = (
            self.blob if self.offset is None else "",
            self.fields_blob,
            self.diff_blob,
            self.screenshot_blob,
        )
        return [name for name in names if name]


VERSION = Schema(
    Version,
    "at content_hash content_type size blob offset length fields fields_blob problem number diff diff_blob "
    "rendered is_whole screenshot_blob told",
)


def version_columns(version: Version) -> dict[str, Any]:
    return {
        "BlobName": version.blob,
        "BlobOffset": version.offset,
        "BlobLength": version.length,
        "ContentHash": version.content_hash,
        "ContentType": version.content_type,
        "Size": version.size,
        "ChangedAt": datetime.fromtimestamp(version.at, UTC),
        "Fields": json.dumps(version.fields) if version.fields else None,
        "FieldsBlobName": version.fields_blob or None,
        "Problem": fit_text(version.problem, 1_000) or None,
        "Version": version.number if version.number > 1 else None,
        "Diff": version.diff and fit_text(version.diff),
        "DiffBlobName": version.diff_blob or None,
        "Told": version.told or None,
        "Rendered": version.rendered or None,
        "Whole": version.is_whole or None,
        "ScreenshotBlobName": version.screenshot_blob or None,
        **columns_for(version.fields, "Field_"),
    }


def latest_version_in(row: Row) -> Version:
    return Version(
        at=row["ChangedAt"].timestamp(),
        content_hash=row["ContentHash"],
        content_type=row.get("ContentType", ""),
        size=row["Size"],
        blob=row["BlobName"],
        offset=row.get("BlobOffset"),
        length=row.get("BlobLength"),
        fields=json.loads(row.get("Fields", "{}")),
        fields_blob=row.get("FieldsBlobName", ""),
        problem=row.get("Problem", ""),
        number=row.get("Version", 1),
        diff=row.get("Diff"),
        diff_blob=row.get("DiffBlobName", ""),
        told=row.get("Told", ""),
        rendered=row.get("Rendered", False),
        is_whole=row.get("Whole", False),
        screenshot_blob=row.get("ScreenshotBlobName", ""),
    )
