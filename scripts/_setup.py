"""Makes and fills .venv for scripts/run and scripts/test.

Standard library only, and in syntax that old Pythons can read, so that they get a clear message.
"""

import contextlib
import hashlib
import os
import signal
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
VENV = ROOT / ".venv"
PYTHON = VENV / ("Scripts/python.exe" if sys.platform == "win32" else "bin/python")
PYTHONS = ("3.11", "3.12", "3.13")  # as requires-python in pyproject.toml


def check_python():
    version = ".".join(map(str, sys.version_info[:2]))
    if version not in PYTHONS:
        launcher = "py -" if sys.platform == "win32" else "python"
        sys.exit(
            f"Pilotfish needs Python {PYTHONS[0]} to {PYTHONS[-1]}, and {sys.executable} is {version}. "
            f"Install one of those, and name it: {launcher}{PYTHONS[-1]} {sys.argv[0]}"
        )


def install(requirements):
    """Does nothing while the requirement files, the Python and the folder are as they last were."""
    sources = sorted({"pyproject.toml", "requirements.txt", requirements})
    state = f"{ROOT} {sys.version}".encode() + b"".join((ROOT / name).read_bytes() for name in sources)
    digest = hashlib.sha256(state).hexdigest()
    crawl_visit = VENV / f"{requirements}.installed"
    VENV.mkdir(exist_ok=True)
    with _lock(VENV / "setup.lock"):
        if PYTHON.exists() and crawl_visit.exists() and crawl_visit.read_text() == digest:
            return
        print(f"Installing {requirements} into {VENV} (once)", file=sys.stderr, flush=True)
        pip = [str(PYTHON), "-m", "pip", "--quiet", "--disable-pip-version-check"]
        if not PYTHON.exists() or subprocess.run([*pip, "--version"], capture_output=True).returncode:
            _step(
                [sys.executable, "-m", "venv", str(VENV)], "could not make .venv (Debian needs python3-venv)"
            )
        _step([*pip, "install", "-r", requirements, "-e", "."], "pip could not install the dependencies")
        crawl_visit.write_text(digest)


def become_python(arguments):
    """Runs .venv's Python in our place, so that signals and the exit status are its own."""
    command = [str(PYTHON), *arguments]
    os.environ["PATH"] = f"{PYTHON.parent}{os.pathsep}{os.environ.get('PATH', '')}"
    if sys.platform != "win32":
        os.execv(command[0], command)
    # Windows has no exec. Its console sends Ctrl-C to the child too, which needs time to stop.
    signal.signal(signal.SIGINT, lambda *_: None)
    sys.exit(subprocess.run(command).returncode)


def _step(command, failure):
    try:
        # Standard output is kept clean for commands such as `export`.
        status = subprocess.run(command, cwd=ROOT, stdin=subprocess.DEVNULL, stdout=sys.stderr).returncode
    except KeyboardInterrupt:
        sys.exit(130)
    if status:
        sys.exit(failure)


@contextlib.contextmanager
def _lock(path):
    """Several instances may be started at once in a fresh clone."""
    with path.open("a") as file:
        if sys.platform == "win32":
            import msvcrt

            while True:
                with contextlib.suppress(OSError):  # it gives up every ten seconds
                    msvcrt.locking(file.fileno(), msvcrt.LK_LOCK, 1)
                    break
        else:
            import fcntl

            fcntl.flock(file, fcntl.LOCK_EX)
        yield
