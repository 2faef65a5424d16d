import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]


def read_json(name):
    return json.loads((ROOT / name).read_bytes())


def absent(reason):
    """A missing tool skips a test on a developer's machine, and fails it in CI."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def find_npm():
    return shutil.which("npm") or absent("it installs a package with npm, which needs Node.js")


def worker_python():
    if not os.environ.get("WORKER_PYTHON"):
        absent("WORKER_PYTHON does not name a Python 3.13 with requirements.txt and azure-functions-runtime")
    return os.environ["WORKER_PYTHON"]


def find_python(version):
    """The program of a version such as "3.9", on the PATH or in pyenv."""
    pyenv = Path(os.environ.get("PYENV_ROOT") or Path.home() / ".pyenv")
    for python in (*pyenv.glob(f"versions/{version}.*/bin/python"), shutil.which(f"python{version}")):
        if python and subprocess.run([python, "-c", ""], capture_output=True).returncode == 0:
            return python
    return absent(f"Python {version} is neither on the PATH nor in pyenv")
