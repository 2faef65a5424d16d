"""Publishes the code to every function app of a deployment, then says how to reach the fleet.

azd runs it with the system's Python, which is 3.9 on macOS. So it uses only the standard library of 3.9.
"""

from __future__ import annotations

import argparse
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
OUTPUTS = (
    "AZURE_SUBSCRIPTION_ID",
    "AZURE_RESOURCE_GROUP",
    "STORAGE_ACCOUNT",
    "FUNCTION_APPS",
    "DASHBOARD_URL",
)
TOP_FILES = ("function_app.py", "host.json", "requirements.txt")
PACKAGE_SUFFIXES = (".py", ".typed", ".cjs", ".js", ".css", ".html", ".svg")
TRIES = 4


class PublishError(Exception):
    pass


def published_files(project: Path) -> Iterator[Path]:
    """What belongs in Azure. A project's folder also holds stores, proxy lists and settings."""
    package = (file for file in project.glob("shared/pilotfish/**/*") if file.suffix in PACKAGE_SUFFIXES)
    for file in (*(project / name for name in TOP_FILES), *package, *project.glob("templates/**/*")):
        path = file.relative_to(project)
        if not file.is_dir() and not any(part.startswith((".", "__pycache__")) for part in path.parts):
            yield path


def stage(project: Path, folder: Path) -> Path:
    if folder.exists() and (folder.is_file() or any(folder.iterdir())):
        raise PublishError(f"{folder} is in use: name a new or empty folder")
    for path in list(published_files(project)):
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(project / path, folder / path)
    return folder


def az_path() -> str:
    path = shutil.which("az")  # also finds az.cmd on Windows
    if path is None:
        raise PublishError("`az` is not on the PATH: install the Azure CLI")
    return path


def az(*arguments: str) -> str:
    result = subprocess.run([az_path(), *arguments, "--output", "json"], capture_output=True, text=True)
    if result.returncode:
        raise PublishError(f"`az {' '.join(arguments)}` failed: {result.stderr.strip()}")
    return result.stdout


def check_instances(parameters: Path) -> None:
    """Bicep cannot check a pattern, and a bad name would fail only halfway through a deployment."""
    instances = json.loads(parameters.read_bytes())["parameters"].get("instances", {}).get("value", [])
    names = [str(instance.get("name", "")) for instance in instances]
    for name in names:
        if len(name) > 40 or not re.fullmatch(r"[a-z0-9]+(-[a-z0-9]+)*", name):
            raise PublishError(
                f'{parameters.name}: the name "{name}" must be 1-40 of a-z, 0-9 and single hyphens'
            )
        if name.endswith("poison"):
            raise PublishError(f'{parameters.name}: the name "{name}" would make its queue a poison queue')
        if names.count(name) > 1:
            raise PublishError(f'{parameters.name}: the instance "{name}" is listed twice')


def read_outputs(deployment: str | None) -> Mapping[str, str]:
    outputs: Mapping[str, str] = os.environ  # where azd puts them
    if deployment:
        shown = json.loads(az("deployment", "sub", "show", "--name", deployment))
        # Azure changes the case of output names.
        outputs = {
            name.upper(): each["value"] for name, each in (shown["properties"]["outputs"] or {}).items()
        }
    if missing := [name for name in OUTPUTS if not outputs.get(name)]:
        raise PublishError(f"{missing[0]} is not known: run `azd up`, or name a finished --deployment")
    return outputs


def publish(app: str, archive: str, outputs: Mapping[str, str], pause: float) -> None:
    where = ["--name", app, "--resource-group", outputs["AZURE_RESOURCE_GROUP"]]
    where += ["--subscription", outputs["AZURE_SUBSCRIPTION_ID"]]
    upload = [az_path(), "functionapp", "deployment", "source", "config-zip", *where]
    upload += ["--build-remote", "true", "--src", archive]
    published = False
    for attempt in range(TRIES):
        if attempt:
            print(f"Trying again in {pause:g} s: a new app and its roles take a while to work.", flush=True)
            time.sleep(pause)
        published = published or subprocess.run(upload).returncode == 0
        # An app that cannot import its code still counts as published, with no functions.
        if published and json.loads(az("functionapp", "function", "list", *where)):
            return
    if published:
        raise PublishError(
            f"{app} has the code and lists no functions: see its exceptions in Application Insights"
        )
    raise PublishError(f"could not publish to {app}: see the output of `az` above")


def publish_all(outputs: Mapping[str, str], pause: float) -> None:
    apps = outputs["FUNCTION_APPS"].split(",")
    problems = []
    with tempfile.TemporaryDirectory() as scratch:
        folder = stage(ROOT, Path(scratch, "pilotfish"))
        archive = shutil.make_archive(str(folder), "zip", folder)
        for app in apps:
            print(f"Publishing to {app}", flush=True)
            try:
                publish(app, archive, outputs, pause)
            except PublishError as error:
                problems.append(str(error))
    if problems:
        raise PublishError("\n".join(problems))
    print(
        f"\nDashboard:    {outputs['DASHBOARD_URL']}\n"
        f"Its key:      az functionapp keys list --resource-group {outputs['AZURE_RESOURCE_GROUP']} "
        f"--name {apps[0]} --query functionKeys.default --output tsv\n"
        f"Command line: pilotfish --account {outputs['STORAGE_ACCOUNT']} status"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument(
        "--deployment", help="the name given to `az deployment sub create`; not needed under azd"
    )
    parser.add_argument("--check", action="store_true", help="only check `az` and the instance names")
    parser.add_argument("--stage", type=Path, metavar="FOLDER", help="only copy what would be published")
    parser.add_argument("--pause", type=float, default=45, help="seconds between tries (default 45)")
    options = parser.parse_args()
    try:
        if options.stage:
            stage(ROOT, options.stage)
            return
        az("account", "show")  # its sign-in is not azd's
        if options.check:
            check_instances(ROOT / "infra" / "main.parameters.json")
        else:
            publish_all(read_outputs(options.deployment), options.pause)
    except (PublishError, OSError) as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
