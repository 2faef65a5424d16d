"""scripts/run in a copy of the top folder, where a stand-in records what .venv's Python is asked to do."""

import os
import shutil
import subprocess
import sys
import tomllib
import zipfile

import pytest
from packaging.specifiers import SpecifierSet

from tests.deploy.project import ROOT

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="the stand-in is a shell script")

PYTHON = """#!/bin/sh
case "$*" in
  *pip*--version) ;;
  *pip*install*) echo installing; echo install >>"$CLONE/installs"; [ ! -e "$CLONE/offline" ] ;;
  *) echo $$; printf '%s\\n' "$@"; exit 7 ;;
esac
"""


@pytest.fixture
def clone(tmp_path):
    shutil.copytree(ROOT / "scripts", tmp_path / "scripts")
    for name in ("pyproject.toml", "requirements.txt", "requirements-dev.txt"):
        shutil.copy(ROOT / name, tmp_path)
    python = tmp_path / ".venv/bin/python"
    python.parent.mkdir(parents=True)
    python.write_text(PYTHON)
    python.chmod(0o755)
    return tmp_path


def run(clone, *arguments, script="run", **environment):
    command = [sys.executable, clone / "scripts" / script, *arguments]
    environment = {**os.environ, "CLONE": str(clone), **environment}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, env=environment, text=True, **pipes) as process:
        output, errors = process.communicate()
    return process, output.splitlines(), errors


def test_pilotfish_takes_over_the_process_so_that_signals_and_status_are_its_own(clone):
    process, output, _ = run(clone, "add", "a b")
    assert (process.returncode, output) == (7, [str(process.pid), "-m", "pilotfish", "add", "a b"])


def test_no_arguments_run_the_demo(clone):
    assert run(clone)[1][1:] == [str(clone.resolve() / "examples/demo.py")]


def test_it_installs_again_only_after_a_failure_or_a_change(clone):
    def installs():
        run(clone, "status")
        return len((clone / "installs").read_text().split())

    (clone / "offline").touch()
    assert "pip could not install" in run(clone, "status")[2]
    (clone / "offline").unlink()
    assert (installs(), installs()) == (2, 2)
    (clone / "requirements.txt").write_text("six==1.17.0\n")
    assert installs() == 3


@pytest.mark.parametrize("script", ["run", "test"])
def test_node_is_not_needed(clone, script):
    process, _, _ = run(clone, script=script, PATH=str(clone))
    assert process.returncode == 7


def test_ci_refuses_to_run_without_node(clone):
    shutil.copytree(ROOT / ".ci", clone / ".ci")
    for tool in ("dirname", "mkdir"):
        (clone / tool).symlink_to(shutil.which(tool))
    environment = {"PATH": str(clone), "PILOTFISH_CACHE": str(clone / "cache")}
    command = [shutil.which("bash"), clone / ".ci/run"]
    result = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert (result.returncode, len(result.stderr.splitlines()), "Node.js" in result.stderr) == (1, 1, True)


@pytest.mark.parametrize("minor", range(10, 15))
def test_the_scripts_and_pip_take_the_same_pythons(clone, minor):
    code = f"import sys, _setup; sys.version_info = (3, {minor}, 0); _setup.check_python()"
    result = subprocess.run(
        [sys.executable, "-c", code], cwd=clone / "scripts", capture_output=True, text=True
    )
    stated = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["requires-python"]
    assert (result.returncode == 0) == (f"3.{minor}.0" in SpecifierSet(stated)) == (11 <= minor <= 13)
    assert result.returncode == 0 or "needs Python 3.11 to 3.13" in result.stderr


def test_the_wheel_check_names_the_platform_that_lacks_one(clone):
    def check(*platforms):
        for platform in platforms:
            with zipfile.ZipFile(clone / f"lamp-1-py3-none-{platform}.whl", "w") as wheel:
                wheel.writestr("lamp-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: lamp\nVersion: 1\n")
        command = [sys.executable, clone / "scripts/check_wheels.py"]
        return subprocess.run(command, capture_output=True, text=True)

    (clone / "pyproject.toml").unlink()
    (clone / "uv.toml").write_text("no-index = true\nno-cache = true\nfind-links = ['.']\n")
    (clone / "requirements-dev.txt").write_text("lamp==1\n")
    result = check("manylinux2014_x86_64", "manylinux2014_aarch64", "macosx_11_0_arm64", "win_amd64")
    failed = [line.partition(":")[0] for line in result.stderr.splitlines() if line.startswith("Python")]
    assert result.returncode == 1
    assert failed == [f"Python 3.{minor} on x86_64-apple-darwin" for minor in (11, 12, 13)]
    assert check("macosx_11_0_x86_64").returncode == 0
