"""Templates written in Python: a file with `def extract(page)`. They run in a worker process."""

from __future__ import annotations

import hashlib
import inspect
import sys
import traceback
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from types import ModuleType

from w3lib.encoding import read_bom

from pilotfish.extract.limits import TEMPLATE_SECONDS
from pilotfish.extract.outputs import Extraction, safe_fields
from pilotfish.extract.page import Page
from pilotfish.extract.templates.toml import Template, TemplateError, TemplateIdentity, read_identity
from pilotfish.runtime import workers
from pilotfish.runtime.errors import InputError, PilotfishError
from pilotfish.runtime.local_faults import raise_if_local


@dataclass(frozen=True)
class PythonTemplate(TemplateIdentity):
    path: Path
    source: bytes
    required: tuple[str, ...]
    field_names = None

    def extract(self, page: Page) -> Extraction:
        try:
            return workers.call(self._extract, page, seconds=TEMPLATE_SECONDS)
        except workers.WorkerKilled as error:
            raise TemplateError(f"template {self.path.name} {error}") from None

    def _extract(self, page: Page) -> Extraction:
        try:
            returned = _module(self.source, self.path).extract(page)
            fields = {} if returned is None else safe_fields(returned)
            page.outputs.check()
        except MemoryError:
            raise
        except BaseException as error:
            raise TemplateError(_described(error, self.path)) from error
        return Extraction(
            fields,
            missing=tuple(name for name in self.required if fields.get(name) in (None, "", [])),
            urls=tuple(page.outputs.urls),
            rows=tuple(page.outputs.rows.values()),
            blobs=tuple(page.outputs.blobs.values()),
        )


def load_python_template(path: Path) -> Template:
    """Runs the file as it is now; no bytecode is cached. The template's name is the file's."""
    try:
        source = path.read_bytes()
    except OSError as error:
        raise_if_local(error)
        raise InputError(f"cannot read the template {path}: {error.strerror}") from None
    try:
        return workers.call(_load, source, path.absolute(), seconds=TEMPLATE_SECONDS)
    except workers.WorkerKilled as error:
        raise InputError(f"loading the template {path.name} {error}") from None


def _load(source: bytes, path: Path) -> PythonTemplate:
    module = _module(source, path)
    problems: list[str] = []
    name, patterns = read_identity(path.stem, getattr(module, "MATCH", []), problems)
    if not _takes_a_page(getattr(module, "extract", None)):
        problems.append("it needs a plain function `def extract(page):` that returns a dict")
    required = getattr(module, "REQUIRED", ())
    if not isinstance(required, list | tuple) or not all(isinstance(field, str) for field in required):
        problems.append("REQUIRED must be a list of field names")
    if problems:
        raise InputError(*(f"template {path.name}: {problem}" for problem in problems))
    # As plain str, since a class of the template's own cannot leave this process.
    patterns, required = tuple(map(str.__str__, patterns)), tuple(map(str.__str__, required))
    return PythonTemplate(name, _fingerprint(source), patterns, path, source, required)


def _fingerprint(source: bytes) -> str:
    return hashlib.sha256(source).hexdigest()[:16]


@lru_cache(maxsize=64)
def _module(source: bytes, path: Path) -> ModuleType:
    module_name = f"pilotfish_template_{_fingerprint(source)}"
    module = ModuleType(module_name)
    module.__file__ = str(path)
    sys.modules[module_name] = module  # dataclasses look their module up here
    try:
        encoding, bom = read_bom(source)  # without one, Python reads the file's own coding line
        text = source.removeprefix(bom).decode(encoding) if encoding and bom else source
        code = compile(text, path, "exec", dont_inherit=True)
        exec(code, module.__dict__)
    except BaseException as error:
        sys.modules.pop(module_name, None)
        raise InputError(_described(error, path)) from error
    return module


def _takes_a_page(function: object) -> bool:
    if (
        not callable(function)
        or inspect.iscoroutinefunction(function)
        or inspect.isgeneratorfunction(function)
    ):
        return False
    try:
        inspect.signature(function).bind(None)
    except (TypeError, ValueError):
        return False
    return True


def _described(error: BaseException, path: Path) -> str:
    lines = [
        line
        for frame, line in traceback.walk_tb(error.__traceback__)
        if frame.f_code.co_filename == str(path)
    ]
    where = f"template {path.name}" + (f" line {lines[-1]}" if lines else "")
    try:
        message = str(error)[:300].encode(errors="replace").decode()
    except Exception:  # its __str__ is the template's code too
        message = ""
    kind = "" if isinstance(error, PilotfishError) else type(error).__name__
    return ": ".join(filter(None, (where, kind, message)))
