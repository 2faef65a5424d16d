"""What cannot be derived from the settings' declarations is held to them here."""

import json
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Sequence
from datetime import timedelta
from os import PathLike
from pathlib import Path
from types import NoneType
from typing import get_args, get_origin

import jsonschema_rs
import pytest

from pilotfish.lists.columns import URL_COLUMNS
from pilotfish.lists.tables import REMARKS
from pilotfish.model.settings import SETTINGS, TargetSettings
from pilotfish.model.target_options import TargetOptions
from pilotfish.model.validate import setting_name, squash

ROOT = Path(__file__).resolve().parents[2]
each_setting = pytest.mark.parametrize("setting", SETTINGS.values(), ids=list(SETTINGS))


def documented():
    section = (ROOT / "docs/reference/targets.md").read_text("utf-8").split("## Settings")[1].split("\n#")[0]
    rows = [[cell.strip() for cell in line.split("|")[1:-1]] for line in re.findall(r"(?m)^\| `.*", section)]
    return {name: row for row in rows for name in re.findall(r"`(\w+)`", row[0].partition("(")[0])}


def test_the_docs_and_the_client_name_no_other_setting():
    assert set(documented()) == set(TargetOptions.__annotations__) == set(SETTINGS)


@each_setting
def test_its_row_in_the_docs(setting):
    names, default, value = documented()[setting.name]
    assert ("†" in names) == setting.repeatable
    assert all(f"`{word}`" in value for word in (*setting.choices, *setting.none[:1]))
    if setting.kind in (int, float):
        low, high = setting.limits
        assert low < high
        assert f"{high:,}" in value or f"{high / 86_400:g} day" in value
    if isinstance(setting.default, bool):
        assert default == ("yes" if setting.default else "no")
    elif isinstance(setting.default, int | float):
        assert float(default.replace(",", "")) == setting.default
    else:
        assert default.strip("`").partition(";")[0] == (setting.default or "".join(setting.none[:1]))


@each_setting
def test_its_keyword_in_the_client(setting):
    keyword = TargetOptions.__annotations__[setting.name]
    if setting.kind is float:
        assert timedelta in get_args(keyword)
        assert (NoneType in get_args(keyword)) == setting.nullable
    elif get_origin(setting.kind) is tuple:
        assert keyword == Sequence[get_args(setting.kind)[0]]
    elif setting.name == "max_bytes":  # a size may have a unit
        assert keyword == setting.annotation | str
    elif setting.name == "template":  # `crawl` takes its path too
        assert keyword == setting.annotation | PathLike[str]
    else:
        assert keyword == setting.annotation


@each_setting
def test_its_spellings_mean_nothing_else(setting):
    for spelling in (setting.name, setting.flag):
        assert setting_name(spelling) == setting.name
        assert squash(spelling) not in {*REMARKS, *URL_COLUMNS}
    assert not any(map(setting_name, setting.hints))


def test_stored_settings_are_taken_as_they_are():
    settings = TargetSettings.from_given({"concurrency": 1_000, "ignore": ["("]})
    assert settings == TargetSettings(concurrency=1_000, ignore=("(",))


def test_only_a_schema_or_a_structure_loads_pydantic():
    code = (
        "import sys, function_app, pilotfish.entry.cli.crawl, pilotfish.crawl.crawler, pilotfish.fleet.tick\n"
        "from pilotfish.entry.http.routes import all_routes; [route.load() for route in all_routes()]\n"
        "from pilotfish.model.validate import validate_target\n"
        "validate_target({'url': 'a.test', 'every': '5m', 'when': 'price fell', 'header': 'A: b'})\n"
        "print('pydantic' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", code], cwd=ROOT, text=True).strip() == "False"


TYPES = """
from typing_extensions import NotRequired, TypedDict

class Licence(TypedDict):
    user: str
    password: str

class Move(TypedDict):
    action: Literal["click", "wait"]
    seconds: NotRequired[float]
"""
DECLARATIONS = """
    polite: Annotated[bool, Setting("Be polite")] = True
    engine: Annotated[Literal["plain", "browser"], Setting("What fetches")] = "plain"
    retries: Annotated[int, Setting("More tries", limits=(0, 9))] = 3
    time_limit: Annotated[float | None, Setting("Stop after", limits=(1, 600), none=("off",))] = None
    drop: Annotated[tuple[str, ...], Setting("Leave out", "CSS", check=check_selector)] = ()
    token: Annotated[str | None, Setting("A token", mask=mask_secret)] = None
    licence: Annotated[Licence | None, Setting("Show this first", mask=mask_secret)] = None
    moves: Annotated[tuple[Move, ...], Setting("Do this", flag="--move")] = ()
"""
USE = r"""
import json, sys, click
from pilotfish.entry.http.openapi import describe
from pilotfish.entry.cli.add import add
from pilotfish.entry.cli.options import given_settings
from pilotfish.lists.targets import read_target_list
from pilotfish.model.settings import SETTINGS, TargetSettings

flags, table = json.load(sys.stdin)
options = add.make_context("add", flags).params
given = given_settings({name: options[name] for name in SETTINGS})
listed, settings = read_target_list(table.encode(), "t.tsv"), TargetSettings.from_given(given)
json.dump({
    "flags": given, "rows": [target.given for target in listed.targets], "problems": listed.problems,
    "public": settings.public(), "repr": repr(settings), "help": add.get_help(click.Context(add)),
    "schemas": describe()["components"]["schemas"],
}, sys.stdout)
"""
LICENCE = {"user": "${PILOTFISH_SECRET_USER}", "password": "t0ken"}
MOVES = [{"action": "click"}, {"action": "wait", "seconds": 2}]


def test_one_declaration_is_a_whole_setting(tmp_path):
    """A copy of the package gets a setting of each kind, and no other change."""
    shutil.copytree(ROOT / "shared/pilotfish", tmp_path / "pilotfish")
    file = tmp_path / "pilotfish/model/settings.py"
    source = file.read_text("utf-8").replace("\n@dataclass", TYPES + "\n@dataclass", 1)
    file.write_text(source.replace("\n    @classmethod", DECLARATIONS + "\n    @classmethod", 1), "utf-8")
    licence, moves = json.dumps(LICENCE), [json.dumps(move) for move in MOVES]
    flags = ["--no-polite", "--engine=Browser", "--retries=5", "--time-limit=2m", "--drop=nav", "--drop=.ad"]
    flags += ["--token=t0ken", f"--licence={licence}", *(f"--move={move}" for move in moves)]
    rows = [
        [
            "url",
            "Polite",
            "engine",
            "retries",
            "Time Limit",
            "drop",
            "drop",
            "token",
            "licence",
            "move",
            "move",
        ],
        ["a.test", "no", "browser", "5", "0:02:00", "nav", ".ad", "t0ken", licence, *moves],
        ["b.test", "so-so", "x", "10", "1h", "a[[", "", "***", '{"password": "t0ken", "x": 1}', "{}"],
    ]
    output = subprocess.check_output(
        [sys.executable, "-c", USE],
        input=json.dumps([flags, "\n".join(map("\t".join, rows))]).encode(),
        cwd=tmp_path,
        env={**os.environ, "PYTHONPATH": str(tmp_path)},
    )
    found = json.loads(output)

    given = {"polite": False, "engine": "browser", "retries": 5, "time_limit": 120, "drop": ["nav", ".ad"]}
    given |= {"token": "t0ken", "licence": LICENCE, "moves": MOVES}
    assert [found["flags"]] == found["rows"] == [given]
    assert sorted(problem.removeprefix("t.tsv line 3: ") for problem in found["problems"]) == [
        'drop: "a[[" is not a CSS selector',
        'engine: expected plain or browser, not "x"',
        "licence: user: Field required",
        "licence: x: Extra inputs are not permitted",
        "moves: 0.action: Field required",
        'polite: expected yes or no, not "so-so"',
        'retries: expected a whole number from 0 to 9, not "10"',
        'time_limit: expected seconds from 1 to 600 or "off", not "1h"',
    ]
    masked = given | {"token": "***", "licence": LICENCE | {"password": "***"}}
    assert {name: found["public"][name] for name in given} == masked
    assert "t0ken" not in found["repr"]
    usage = " ".join(found["help"].split())
    assert "--polite / --no-polite Be polite [yes]. --engine plain|browser What fetches [plain]." in usage
    assert "--move JSON Do this. Repeatable." in usage
    accepts = jsonschema_rs.validator_for(found["schemas"]["NewTarget"]).is_valid
    assert accepts({"url": "a.test", **given}) and accepts({"url": "a.test", "licence": None})
    for wrong in ({"retries": 10}, {"engine": "x"}, {"licence": {}}, {"moves": [{"action": "jump"}]}):
        assert not accepts({"url": "a.test", **wrong})
    listing = found["schemas"]["TargetRecord"]["properties"]
    assert set(given) <= set(listing)
    jsonschema_rs.validate(
        {"properties": listing, "components": {"schemas": found["schemas"]}}, found["public"]
    )
