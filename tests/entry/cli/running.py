"""The real command line, in a process and a folder of its own."""

import json
import os
import socket
import subprocess
import tempfile
from pathlib import Path

from tests.support import forked
from tests.support.stores import settings_for
from tests.support.waiting import wait_until

ROOT = Path(__file__).resolve().parents[3]
COMMAND = forked.COMMAND


class Cli:
    def __init__(self, folder, storage=None):
        self.folder = folder
        self.command = COMMAND
        self.env = {
            name: value
            for name, value in os.environ.items()
            if name == "PILOTFISH_CACHE" or not name.upper().startswith(("PILOTFISH_", "AZUREWEBJOBS"))
        }
        self.env["PYTHONPATH"] = str(ROOT / "shared")
        if storage:
            self.env |= settings_for(storage)
        self._started = []

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in self._started:
            process.kill()
            process.wait()

    def __call__(self, *arguments, status=0, input=""):
        command = [*self.command, *arguments]
        with tempfile.TemporaryDirectory() as folder:
            stdin, *outputs = (Path(folder, name) for name in ("stdin", "stdout", "stderr"))
            stdin.write_text(input, "utf-8")
            process = forked.start(command, self.folder, self.env, *outputs, stdin)
            try:
                process.wait(90)
            finally:
                process.kill()
            texts = (output.read_text("utf-8") for output in outputs)
            done = subprocess.CompletedProcess(command, process.returncode, *texts)
        assert done.returncode == status, done.stdout + done.stderr
        assert "Traceback" not in done.stderr, done.stderr
        return done

    def json(self, *arguments, **options):
        return json.loads(self(*arguments, "--json", **options).stdout)

    def start(self, *arguments, command=None):
        log = self.folder / f"output-{len(self._started)}.txt"
        log.write_bytes(b"")
        command = [*(command or self.command), *arguments]
        started = forked.start(command, self.folder, self.env, log, log, session=True)
        process = Background(started, log)
        self._started.append(process)
        return process

    def write(self, name, text):
        (self.folder / name).write_text(text, encoding="utf-8")
        return name


class Background:
    """A process, with its output."""

    def __init__(self, process, log):
        self._process, self.log = process, log

    def __getattr__(self, name):
        return getattr(self._process, name)

    @property
    def output(self):
        return self.log.read_text(encoding="utf-8")

    def wait_for(self, text):
        wait_until(lambda: text in self.output or self.poll() is not None)
        assert text in self.output


def site(web, host, pages):
    """A front page that links to so many others. Returns its URL."""
    web.route(host, "/", "".join(f'<a href="/{number}">link</a>' for number in range(pages)))
    for number in range(pages):
        web.route(host, f"/{number}", f"<title>Page {number}</title><p>Text {number}")
    return web.url(host)


def page_hits(web, host=None):
    return [hit for hit in web.hits(host) if hit.path != "/robots.txt"]


def closed_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]
