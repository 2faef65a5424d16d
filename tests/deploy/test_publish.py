"""The publish hook, against a stand-in for `az`."""

import json
import shutil
import subprocess
import sys
import zipfile

import pytest
import yaml

from infra.publish import PublishError, check_instances, published_files
from tests.deploy.project import ROOT, find_python

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="the stand-in is a shell script")

OUTPUTS = {
    "AZURE_SUBSCRIPTION_ID": "sub",
    "AZURE_RESOURCE_GROUP": "rg-x",
    "STORAGE_ACCOUNT": "store",
    "FUNCTION_APPS": "app-eu,app-us",
    "DASHBOARD_URL": "https://app-eu.test/api/dashboard",
}
LISTS_FUNCTIONS = """echo '[{"name": "pilot"}]'"""


@pytest.fixture
def publish(tmp_path):
    calls = tmp_path / "calls"

    def run(*arguments, az=LISTS_FUNCTIONS, upload="true", outputs=OUTPUTS, python=sys.executable):
        calls.touch()
        if az:
            script = f"""echo "$*" >>'{calls}'\nif [ "$4" = config-zip ]; then {upload}; else {az}; fi"""
            (tmp_path / "az").write_text(f"#!/bin/sh\n{script}\n")
            (tmp_path / "az").chmod(0o755)
        command = [python, ROOT / "infra/publish.py", "--pause", "0", *arguments]
        environment = {"PATH": str(tmp_path), **outputs}
        result = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
        return result, [line for line in calls.read_text().splitlines() if "config-zip" in line]

    return run


def test_every_app_gets_the_code_and_the_user_is_told_the_way_in(publish, tmp_path):
    result, published = publish(upload=f'for src; do :; done; {shutil.which("cp")} "$src" uploaded.zip')
    assert result.returncode == 0
    assert [line.partition(" --src ")[0] for line in published] == [
        f"functionapp deployment source config-zip --name {app} --resource-group rg-x --subscription sub "
        "--build-remote true"
        for app in ("app-eu", "app-us")
    ]
    with zipfile.ZipFile(tmp_path / "uploaded.zip") as archive:
        uploaded = {name for name in archive.namelist() if not name.endswith("/")}
    assert uploaded == {path.as_posix() for path in published_files(ROOT)}
    dashboard, key, account = result.stdout.splitlines()[-3:]
    assert dashboard.endswith(OUTPUTS["DASHBOARD_URL"])
    assert "az functionapp keys list --resource-group rg-x --name app-eu" in key
    assert "--account store" in account


def test_it_runs_on_the_python_that_comes_with_macos(publish):
    python = find_python("3.9")
    assert publish("--check", python=python)[0].stderr == ""
    result, published = publish(python=python)
    assert (result.returncode, len(published)) == (0, 2)


def test_staging_needs_no_tool_and_never_mixes_with_other_files(publish, tmp_path):
    assert publish("--stage", "staged", az=None)[0].returncode == 0
    assert (tmp_path / "staged/host.json").exists()
    assert "staged is in use" in publish("--stage", "staged", az=None)[0].stderr


def test_without_azd_the_outputs_come_from_the_deployment(publish):
    shown = {
        "properties": {"outputs": {name.capitalize(): {"value": value} for name, value in OUTPUTS.items()}}
    }
    az = f"""if [ "$1" = deployment ]; then echo '{json.dumps(shown)}'; else {LISTS_FUNCTIONS}; fi"""
    result, published = publish("--deployment", "pilotfish", az=az, outputs={})
    assert (result.returncode, len(published)) == (0, 2)


def test_a_first_failure_is_tried_again(publish, tmp_path):
    result, published = publish(upload=f"[ -e '{tmp_path}/warm' ] && exit 0; : >'{tmp_path}/warm'; exit 1")
    assert (result.returncode, len(published)) == (0, 3)


def test_one_failing_app_fails_the_hook_and_spares_the_others(publish):
    result, published = publish(upload='[ "$6" != app-eu ]')
    assert (result.returncode, "app-us" in published[-1]) == (1, True)
    assert "could not publish to app-eu" in result.stderr
    assert "Dashboard" not in result.stdout


@pytest.mark.parametrize(
    ("change", "problem"),
    [
        ({"az": "echo []"}, "lists no functions"),
        ({"az": "echo run az login >&2; exit 1"}, "run az login"),
        ({"az": None}, "`az` is not on the PATH"),
        ({"outputs": {}}, "run `azd up`"),
    ],
)
def test_a_failure_says_why(publish, change, problem):
    result, _ = publish(**change)
    assert result.returncode == 1
    assert problem in result.stderr
    assert "Traceback" not in result.stderr


def test_azd_checks_before_it_provisions_and_publishes_after(publish):
    hooks = yaml.safe_load((ROOT / "azure.yaml").read_text())["hooks"]
    for system in ("posix", "windows"):
        assert hooks["preprovision"][system]["run"].endswith(" infra/publish.py --check")
        assert hooks["postprovision"][system]["run"].endswith(" infra/publish.py")
    result, published = publish("--check", outputs={})
    assert (result.returncode, published) == (0, [])


@pytest.mark.parametrize("names", [["EU"], ["a--b"], ["a" * 41], [""], ["eu", "eu"], ["eu-poison"]])
def test_bad_instance_names_are_refused_before_anything_is_made(tmp_path, names):
    parameters = tmp_path / "parameters.json"
    parameters.write_text(json.dumps({"parameters": {"instances": {"value": [{"name": n} for n in names]}}}))
    with pytest.raises(PublishError, match=f'"{names[0]}"'):
        check_instances(parameters)
