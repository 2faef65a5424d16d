"""Fails unless every pinned package has a wheel for each supported Python and platform. It runs in .venv."""

import subprocess
import sys
from itertools import product

from _setup import PYTHONS, ROOT

PLATFORMS = (
    "x86_64-manylinux_2_28",
    "aarch64-manylinux_2_28",
    "x86_64-apple-darwin",
    "aarch64-apple-darwin",
    "x86_64-pc-windows-msvc",
)


def main() -> None:
    problems = []
    for python, platform in product(PYTHONS, PLATFORMS):
        command = [sys.executable, "-m", "uv", "pip", "compile", "requirements-dev.txt", "--quiet"]
        command += ["--only-binary", ":all:", "--python-version", python, "--python-platform", platform]
        command += ["--python", sys.executable]  # or uv spends seconds looking for one
        result = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
        if result.returncode:
            problems.append(f"Python {python} on {platform}: {result.stderr.strip()}")
    if problems:
        sys.exit("\n".join(problems))
    print(f"Every pin has a wheel for {len(PYTHONS)} Pythons on {len(PLATFORMS)} platforms")


if __name__ == "__main__":
    main()
