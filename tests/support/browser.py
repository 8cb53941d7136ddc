"""The system's Chromium, headless and with nothing to say to the network."""

import os
import shutil
from contextlib import contextmanager

from playwright.sync_api import sync_playwright

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
_QUIET = [
    "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking",
    "--disable-component-update", "--disable-sync",
]  # fmt: skip


@contextmanager
def chromium():
    with sync_playwright() as playwright:
        # Chromium's sandbox does not start for root.
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=_QUIET, chromium_sandbox=os.geteuid() != 0)
        yield browser
        browser.close()


@contextmanager
def open_page(browser, file, width=1400):
    """The report, fully drawn. On leaving, it must have had no error and asked for nothing but itself."""
    with browser.new_context(viewport={"width": width, "height": 900}, offline=True) as context:
        page, complaints, own = context.new_page(), [], (file.as_uri(), "blob:", "data:")
        page.on("pageerror", lambda error: complaints.append(error.stack))
        page.on("console", lambda message: message.type == "error" and complaints.append(message.text))
        page.on("request", lambda request: request.url.startswith(own) or complaints.append(request.url))
        page.goto(file.as_uri())
        page.wait_for_selector("body[data-ready]")
        assert complaints == []
        yield page
        assert complaints == []
