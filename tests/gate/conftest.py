"""A finished build's site, served as `hybridcap serve` does, and tabs of Chromium to open it in."""

import shutil
from threading import Thread

import pytest
from playwright.sync_api import expect, sync_playwright

from hybridcap_tools.site.serve import site_server
from hybridcap_utils.course.workspace import workspace_folder

BROWSER = shutil.which("chromium") or shutil.which("google-chrome")
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
OFFLINE = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
LEFT = "net::ERR_ABORTED"  # what becomes of a request when its page is left
PATIENCE = 180_000  # milliseconds; another build may be running beside this


@pytest.fixture(scope="module")
def site(pytestconfig):
    work = workspace_folder(pytestconfig.getoption("work"), pytestconfig.getoption("profile"))
    return work / "site"


@pytest.fixture(scope="module")
def open_tab(site):
    """Gives a new tab, and a list that gathers its failed requests and its errors."""
    if not BROWSER:
        pytest.skip("needs chromium or google-chrome on the path")
    expect.set_options(timeout=PATIENCE)
    server = site_server(site.parent, 0)
    Thread(target=server.serve_forever, daemon=True).start()
    address = f"http://127.0.0.1:{server.server_port}/"

    def new(width=1280, theme="light"):
        size, failed = {"width": width, "height": 800}, []
        tab = browser.new_page(base_url=address, viewport=size, color_scheme=theme)
        tab.set_default_timeout(PATIENCE)
        tab.on(
            "requestfailed", lambda request: request.failure == LEFT or failed.append(request.url)
        )
        tab.on("response", lambda got: got.status >= 400 and failed.append(got.url))
        tab.on("pageerror", lambda error: failed.append(error.message))
        tab.on("console", lambda note: note.type == "error" and failed.append(note.text))
        return tab, failed

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=BROWSER, args=[*QUIET, OFFLINE])
        yield new
    server.shutdown()
