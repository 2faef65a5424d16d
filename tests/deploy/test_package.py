"""What Azure gets: the staged files, and the packages in requirements.txt."""

import ast
import json
import re
import shutil
import subprocess
import sys
import tomllib
import zipfile
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from pathspec import GitIgnoreSpec

from infra.publish import TOP_FILES, stage
from tests.deploy.project import ROOT, worker_python

FUNCIGNORE = [line for line in (ROOT / ".funcignore").read_text().splitlines() if not line.startswith("#")]
HEAVY = {"lxml", "apprise", "dateutil", "jsonpath", "bs4", "azure.identity"}
NOT_IN_AZURE = {"pyarrow"}  # for files on a user's machine
NEVER_RUN_IN_AZURE = ("entry/cli", "entry/host", "storage/sqlite")

STRAYS = (
    ".venv/bin/python",
    ".venv-3.13/lib/module.py",
    ".pilotfish/__azurite_db_table__.json",
    ".azure/production/.env",
    ".env",
    ".git/config",
    "local.settings.json",
    "proxies.txt",
    "shared-proxies.txt",
    "lists/proxies.txt",
    "tests/conftest.py",
)
TEMPLATES = ("templates/shop.py", "templates/data/brands.csv")

MISNAMED = """
import azure.functions as func
app = func.FunctionApp()
@app.queue_trigger(arg_name="msg", queue_name="work", connection="AzureWebJobsStorage")
def work(message: func.QueueMessage) -> None: ...
"""


def package_files(folder):
    files = (folder / "shared").rglob("*")
    return {path.relative_to(folder) for path in files if path.is_file() and "__pycache__" not in path.parts}


@pytest.fixture(scope="module")
def published(tmp_path_factory):
    return stage(ROOT, tmp_path_factory.mktemp("wwwroot"))


def load(folder, *modules):
    command = [worker_python(), "-I", "-B", Path(__file__).with_name("load_in_worker.py"), *modules]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=120)


def imported_anywhere(folder):
    """Late imports too, which loading the app does not reach."""
    package = folder / "shared" / "pilotfish"
    names = set()
    for path in package.rglob("*.py"):
        if not any(path.is_relative_to(package / each) for each in NEVER_RUN_IN_AZURE):
            for node in ast.walk(ast.parse(path.read_bytes())):
                if isinstance(node, ast.Import):
                    names |= {alias.name for alias in node.names}
                elif isinstance(node, ast.ImportFrom) and not node.level:
                    names.add(node.module)
    ours = {"pilotfish", *NOT_IN_AZURE, *sys.stdlib_module_names}
    return {
        name if name.startswith("azure.") else top
        for name in names
        if (top := name.split(".")[0]) not in ours
    }


@pytest.fixture(scope="module")
def loaded(published):
    result = load(published, *imported_anywhere(published))
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


def test_the_app_and_its_templates_are_published_whole_and_nothing_else(tmp_path):
    project = tmp_path / "project"
    shutil.copytree(ROOT / "shared", project / "shared")
    inner_strays = (
        "shared/pilotfish/proxies.txt",
        "templates/.pilotfish/a.json",
        "templates/__pycache__/a.pyc",
    )
    for name in (*TOP_FILES, *TEMPLATES, *STRAYS, *inner_strays):
        (project / name).parent.mkdir(parents=True, exist_ok=True)
        (project / name).touch()
    staged = stage(project, tmp_path / "staged")
    files = {path.relative_to(staged) for path in staged.rglob("*") if path.is_file()}
    assert files == package_files(ROOT) | set(map(Path, TOP_FILES + TEMPLATES))


def core_tools_ignores(path):
    """A pattern starts at the root and ends at a word's edge. `*` needs a character, and `!` wins."""

    def matches(pattern):
        escaped = re.escape(pattern.removeprefix("/"))
        return re.match(escaped.replace(r"\*\*", ".+").replace(r"\*", "[^/]+") + r"\b", path)

    kept = any(matches(line[1:]) for line in FUNCIGNORE if line.startswith("!"))
    return not kept and any(map(matches, FUNCIGNORE))


@pytest.mark.parametrize("ignores", [core_tools_ignores, GitIgnoreSpec.from_lines(FUNCIGNORE).match_file])
def test_funcignore_leaves_the_same_however_it_is_read(ignores):
    needed = (*TOP_FILES, *TEMPLATES, *(path.as_posix() for path in package_files(ROOT)))
    assert [path for path in needed if ignores(path)] == []
    assert [path for path in STRAYS if not ignores(path)] == []


def test_it_loads_in_microsofts_worker(loaded, published):
    assert {"pilot", "crawl", "intake", "deliver"} <= set(loaded["functions"])
    assert Path(loaded["package"]).resolve().is_relative_to(published.resolve())
    assert loaded["not_installed"] == []


def test_loading_uses_no_network_and_no_heavy_library(loaded):
    assert loaded["socket_events"] == []
    assert HEAVY & set(loaded["modules"]) == set()


def test_a_misnamed_parameter_does_not_load(tmp_path):
    (tmp_path / "function_app.py").write_text(MISNAMED)
    assert "FunctionLoadError" in load(tmp_path).stderr
    (tmp_path / "function_app.py").write_text(MISNAMED.replace("message:", "msg:"))
    assert json.loads(load(tmp_path).stdout)["functions"] == ["work"]


@pytest.mark.parametrize("python", ["3.11", "3.12", "3.13"])
def test_the_pins_cover_the_ranges_in_pyproject(python):
    def applying(lines):
        environment = {"python_version": python, "python_full_version": f"{python}.0"}
        return [
            each for each in map(Requirement, lines) if not each.marker or each.marker.evaluate(environment)
        ]

    text = (ROOT / "requirements.txt").read_text() + (ROOT / "requirements-dev.txt").read_text()
    pins = applying(line for line in text.splitlines() if not line.startswith(("#", "-r ")))
    versions = {canonicalize_name(pin.name): str(pin.specifier).removeprefix("==") for pin in pins}
    for wanted in applying(tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]):
        assert versions[canonicalize_name(wanted.name)] in wanted.specifier


def test_the_wheel_holds_every_file_and_its_own_host_json(tmp_path):
    build = [sys.executable, "-m", "build", "--wheel", "--no-isolation", "--outdir", tmp_path, ROOT]
    subprocess.run(build, check=True, capture_output=True)
    site = tmp_path / "elsewhere" / "shared"
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(site)
    assert package_files(ROOT) <= package_files(site.parent)
    assert (site / "pilotfish/host.json").read_bytes() == (ROOT / "host.json").read_bytes()
    code = "import pilotfish.entry.host.settings as m; m.read_host_json(); print(m.__file__)"
    printed = subprocess.run(
        [sys.executable, "-c", code], cwd=site, check=True, capture_output=True, text=True
    )
    assert Path(printed.stdout.strip()).resolve().is_relative_to(site.resolve())
