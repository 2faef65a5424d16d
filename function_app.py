"""The entry point that the Azure Functions host loads."""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent / "shared"))

from pilotfish.entry.functions.app import build_app

app = build_app()
