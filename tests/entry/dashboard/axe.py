"""axe-core, the accessibility checker. npm installs it once into the cache folder, as it does Azurite."""

import subprocess
from functools import cache

from filelock import FileLock

from pilotfish.entry.host.azurite import cache_folder
from tests.deploy.project import find_npm

VERSION = "4.14.1"
_RUN = """async options => (await axe.run(options)).violations.flatMap(
    rule => rule.nodes.map(node => `${rule.id}: ${node.html.slice(0, 200)} ${node.failureSummary}`))"""


@cache
def _source():
    folder = cache_folder() / f"axe-core-{VERSION}"
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{folder}.lock"):
        if not (folder / "installed").exists():
            (folder / "package.json").write_text('{"private": true}\n')
            options = ["--ignore-scripts", "--no-audit", "--no-fund"]
            command = [find_npm(), "install", f"axe-core@{VERSION}", *options]
            subprocess.run(command, cwd=folder, check=True, timeout=300)
            (folder / "installed").touch()
    return (folder / "node_modules/axe-core/axe.min.js").read_text(encoding="utf-8")


def violations(page):
    """Of all the rules that axe runs by default and WCAG 2.2's size of targets."""
    if not page.evaluate("'axe' in window"):
        page.evaluate(_source())
    options = {"rules": {"target-size": {"enabled": True}}}
    return page.evaluate(_RUN, {**options, "resultTypes": ["violations"], "preload": False})
