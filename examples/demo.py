"""Crawls a small example web through three proxies with three instances, all on this machine.

It keeps its data in a temporary folder, and stops by itself. With --azurite it runs on Azure's emulator.
"""

import http.client
import os
import signal
import subprocess
import sys
import tempfile
import threading
from contextlib import ExitStack, closing
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import urlsplit

from pilotfish import PilotfishError

# Pilotfish, like a browser, takes every name under .localhost for this machine.
SITES = ("anchors", "buoys", "charts", "knots", "ropes", "sails")
ITEMS = 12
PROXIES = 3

TEMPLATE = """
match = ["/item/"]

[fields]
name = "h1"
price = { css = ".price", type = "price" }
"""


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def reply(self, status: int, body: bytes, headers: dict[str, str]) -> None:
        self.send_response(status)
        for name, value in {**headers, "Content-Length": str(len(body))}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, format: str, *args: object) -> None:
        pass


class Shop(Handler):
    """Each shop has a redirect, a broken link, a page that robots.txt forbids and a link to a neighbour."""

    def do_GET(self) -> None:
        site = self.headers.get("Host", "").partition(".")[0]
        items = {f"/item/{number}": number for number in range(1, ITEMS + 1)}
        if self.path == "/robots.txt":
            self.reply(200, b"User-agent: *\nDisallow: /basket\n", {"Content-Type": "text/plain"})
        elif self.path == "/sale":
            self.reply(301, b"", {"Location": "/item/1"})
        elif self.path == "/":
            links = [*items, "/sale", "/discontinued", "/basket", "http://harbour.localhost/"]
            self.page(200, site.title(), "".join(f'<p><a href="{link}">{link}</a>' for link in links))
        elif number := items.get(self.path):
            price = f'<p class="price">{number * len(site)},50 €</p><a href="/">Home</a>'
            self.page(200, f"{site.title()} no. {number}", price)
        else:
            self.page(404, "Not found", "")

    def page(self, status: int, title: str, content: str) -> None:
        html = f"<!doctype html><title>{title}</title><h1>{title}</h1>{content}"
        self.reply(status, html.encode(), {"Content-Type": "text/html; charset=utf-8"})


def proxy_to(port: int) -> type[Handler]:
    class Proxy(Handler):
        """It relays to the example web, and nowhere else."""

        def do_GET(self) -> None:
            url = urlsplit(self.path)
            with closing(http.client.HTTPConnection("127.0.0.1", port, timeout=10)) as web:
                web.request("GET", url.path, headers={"Host": url.netloc})
                answer = web.getresponse()
                headers = {
                    name: text for name in ("Content-Type", "Location") if (text := answer.getheader(name))
                }
                self.reply(answer.status, answer.read(), headers)

    return Proxy


class Server(ThreadingHTTPServer):
    request_queue_size = 64

    def handle_error(self, *_: object) -> None:
        if not isinstance(sys.exception(), ConnectionError):  # as when a crawl is stopped
            raise


def listen(stack: ExitStack, handler: type[Handler]) -> int:
    server = stack.enter_context(Server(("127.0.0.1", 0), handler))
    threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
    stack.callback(server.shutdown)
    return server.server_port


def start_azurite(stack: ExitStack, folder: Path) -> dict[str, str]:
    """Returns the setting that leads commands to it."""
    from pilotfish.entry.host.azurite import FREE_PORTS, install_azurite, running_azurite

    azurite = stack.enter_context(running_azurite(install_azurite(print), folder, FREE_PORTS))
    return {"AzureWebJobsStorage": azurite.connection_string()}


def pilotfish(folder: Path, command: str, storage: dict[str, str]) -> int:
    # Whatever storage and settings this machine has, the demo leaves them alone.
    environment = {
        name: value
        for name, value in os.environ.items()
        if not name.upper().startswith(("PILOTFISH_", "AZUREWEBJOBSSTORAGE"))
    } | storage
    print(f"\n$ pilotfish {command}", flush=True)
    return subprocess.call([sys.executable, "-m", "pilotfish", *command.split()], cwd=folder, env=environment)


def main() -> int:
    signal.signal(signal.SIGINT, lambda *_: None)  # the running command gets Ctrl-C too, and stops cleanly
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="pilotfish-demo-")))
        storage = start_azurite(stack, folder) if "--azurite" in sys.argv else {}
        port = listen(stack, Shop)
        proxies = [listen(stack, proxy_to(port)) for _ in range(PROXIES)]
        (folder / "shops.txt").write_text("".join(f"http://{site}.localhost:{port}/\n" for site in SITES))
        (folder / "proxies.txt").write_text("".join(f"127.0.0.1:{proxy}\n" for proxy in proxies))
        (folder / "item.toml").write_text(TEMPLATE)
        print(f"Serving {len(SITES)} example shops and {PROXIES} proxies on this machine.")
        for command in (
            "crawl --from shops.txt --proxies proxies.txt --template item.toml --instances 3 --delay 0.2",
            "proxies list",
            f"show http://{SITES[0]}.localhost:{port}/item/3",
        ):
            if status := pilotfish(folder, command, storage):
                return status
    print("\nThe demo's data is deleted. For a site of your own: scripts/run crawl URL --max-pages 50")
    return 0


if __name__ == "__main__":
    try:
        sys.exit(main())
    except PilotfishError as error:
        sys.exit(str(error))
