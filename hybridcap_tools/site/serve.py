"""What `hybridcap serve` does: show a built site to the browsers of this computer alone."""

import os
import sys
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

from hybridcap_tools.site import PRIVATE
from hybridcap_utils.plumbing.errors import HybridcapError


class _Files(SimpleHTTPRequestHandler):
    # Windows may call scripts plain text, which a browser refuses to run as modules.
    extensions_map = {".js": "text/javascript", ".wasm": "application/wasm"}  # noqa: RUF012

    def __init__(self, *request: Any, site: Path, explorer: Path) -> None:
        self.site, self.explorer = site, explorer
        super().__init__(*request)

    def translate_path(self, path: str) -> str:
        if path.startswith("/explore/") and self.explorer.exists():
            self.directory = str(self.explorer)
            return super().translate_path(path.removeprefix("/explore"))
        self.directory = str(self.site)
        return super().translate_path(path)

    def end_headers(self) -> None:
        self.send_header("Cache-Control", "no-cache")  # so that a reload shows a new build
        super().end_headers()

    def log_message(self, *_: object) -> None:
        pass


class _Server(ThreadingHTTPServer):
    allow_reuse_address = os.name != "nt"  # there it would share a port that is in use

    def handle_error(self, *request: object) -> None:
        if not isinstance(sys.exception(), ConnectionError):  # a reader who left the page
            super().handle_error(*request)  # type: ignore[arg-type]


def site_server(work: Path, port: int) -> ThreadingHTTPServer:
    """A server of a workspace's book, with its private parts, on the loopback address.

    Port 0 takes any that is free.
    """
    private = work / PRIVATE
    site = private / "site" if (private / "site").exists() else work / "site"
    if not (site / "index.html").exists():
        raise HybridcapError(f"No book is at {site}. Build it, or give --profile or --work.")
    try:
        return _Server(
            ("127.0.0.1", port), partial(_Files, site=site, explorer=private / "explore")
        )
    except OSError as error:
        raise HybridcapError(f"Port {port}: {error.strerror}. Give another with --port.") from None
