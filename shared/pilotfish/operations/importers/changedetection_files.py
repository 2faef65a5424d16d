"""The settings, tags and watches in changedetection.io's backup zip, or in its older url-watches.json."""

import json
import zipfile
import zlib
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import PurePosixPath
from typing import IO, Any

from pilotfish.model.decoding import decode_text, json_problem
from pilotfish.operations.importers.watch import MAX_TEXT_BYTES, check_count
from pilotfish.runtime.errors import InputError

MAX_UNPACKED_BYTES = 200_000_000
_OF_A_WATCH = ("watch.json", "tag.json", "restock_diff.json", "headers.txt")
_OF_ALL = ("changedetection.json", "url-watches.json")


@dataclass
class Datastore:
    settings: dict[str, Any] = field(default_factory=dict)
    watches: dict[str, Any] = field(default_factory=dict)  # by id; an InputError for one that cannot be read
    tags: dict[str, Any] = field(default_factory=dict)
    files: dict[str, dict[str, bytes]] = field(default_factory=dict)  # by a watch's id, and by name


def read_json(data: bytes) -> dict[str, Any]:
    try:
        value = json.loads(decode_text(data))
    except (ValueError, RecursionError) as error:
        line = f"line {error.lineno}: " if isinstance(error, json.JSONDecodeError) else ""
        raise InputError(line + json_problem(error)) from None
    if not isinstance(value, dict):
        raise InputError("expected a JSON object; for a list of targets, use `pilotfish add --from`")
    return value


def from_json(data: bytes) -> Datastore:
    content = read_json(data)
    if "uuid" in content and "url" in content:
        return Datastore(watches={str(content["uuid"]): content})
    if not content.get("watching"):
        raise InputError("it holds no watches; give the zip from changedetection.io's Backups page")
    return _datastore(content)


def from_zip(stream: IO[bytes]) -> Datastore:
    folders = _unpack(stream)
    # An upgrade leaves the older of the two behind.
    mains = [(name, files[name]) for name in _OF_ALL for files in folders.values() if name in files]
    name, data = mains[0] if mains else ("", b"{}")
    try:
        store = _datastore(read_json(data))
        for folder, files in folders.items():
            if "tag.json" in files:
                name = f"{folder}/tag.json"
                store.tags[folder] = read_json(files["tag.json"])
    except InputError as error:
        raise InputError(f"{name}: {error}") from None
    store.files = folders
    for folder, files in folders.items():
        if "watch.json" in files:
            try:
                store.watches[folder] = read_json(files.pop("watch.json"))
            except InputError as error:
                store.watches[folder] = error
    if not store.watches:
        raise InputError("it holds no watch.json or url-watches.json with a watch")
    check_count(len(store.watches))
    return store


def _datastore(content: dict[str, Any]) -> Datastore:
    try:
        settings = dict(content.get("settings") or {})
        tags = (settings.get("application") or {}).get("tags") or {}
        store = Datastore(settings, dict(content.get("watching") or {}), dict(tags))
    except (TypeError, ValueError, AttributeError):
        raise InputError('"settings" or "watching" is not as changedetection.io writes it') from None
    check_count(len(store.watches))
    return store


def _unpack(stream: IO[bytes]) -> dict[str, dict[str, bytes]]:
    """Only the settings are read, and into memory, so no name in the zip is used as a path."""
    folders: defaultdict[str, dict[str, bytes]] = defaultdict(dict)
    room = MAX_UNPACKED_BYTES
    try:
        with zipfile.ZipFile(stream) as archive:
            for member in archive.infolist():
                path = PurePosixPath(member.filename.replace("\\", "/"))
                if path.name not in (*_OF_A_WATCH, *_OF_ALL):
                    continue
                if member.flag_bits & 1 or member.compress_type not in (
                    zipfile.ZIP_STORED,
                    zipfile.ZIP_DEFLATED,
                ):
                    raise InputError("the zip is encrypted or packed anew; give it as it was downloaded")
                room -= member.file_size
                if member.file_size > MAX_TEXT_BYTES or room < 0:
                    raise InputError(
                        f"its settings unpack to more than {MAX_UNPACKED_BYTES // 10**6} MB, "
                        f"or one file of them to more than {MAX_TEXT_BYTES // 10**6} MB"
                    )
                with archive.open(member) as opened:
                    folders[path.parent.name][path.name] = opened.read(member.file_size + 1)
    except (zipfile.BadZipFile, zlib.error, EOFError, ValueError, NotImplementedError, OSError):
        raise InputError("the zip is damaged or cut short; download it again") from None
    return dict(folders)
