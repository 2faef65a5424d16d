import json
import re
import shlex
import subprocess
from urllib.parse import unquote

import pytest

from tests.entry.cli.running import ROOT, Cli
from tests.support.web import Reply

PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md"), *ROOT.glob("examples/**/*.md")])
_CODE = re.compile(r"^ *```.*?^ *```|`[^`\n]*`", re.DOTALL | re.MULTILINE)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.relative_to(ROOT).as_posix())
def test_each_link_leads_somewhere(page):
    for link in re.findall(r"\]\((?!https?:)([^)]+)\)", _CODE.sub("", page.read_text("utf-8"))):
        path, _, anchor = link.partition("#")
        target = page.parent / unquote(path) if path else page
        assert target.exists() and (not anchor or anchor in anchors(target)), link


def test_the_tutorial_ends_in_its_alert(tmp_path, web):
    def serve(hit):
        file = tmp_path / "site" / (hit.path[1:] or "index.html")
        return file.read_text() if file.exists() else Reply(status=404)

    web.route("127.0.0.1", "*", serve)
    blocks = re.findall(r"```sh\n(.*?)```", (ROOT / "docs/tutorial.md").read_text("utf-8"), re.DOTALL)
    printed = {}
    with Cli(tmp_path) as cli:
        for line in "".join(blocks).replace("http://127.0.0.1:8000/", web.url("127.0.0.1")).splitlines():
            program, *arguments = shlex.split(line)
            if program in ("mkdir", "echo"):
                subprocess.run(line, shell=True, cwd=tmp_path, check=True)
            elif program == "pilotfish" and arguments[0] != "serve":
                printed[arguments[0]] = cli(*arguments).stdout
    assert len(printed["export"].splitlines()) == 2 and "$40" in printed["preview"]
    assert json.loads(printed["receive"])["diff"] == "- $40\n+ $30"
    assert "+ $30" in printed["show"]
