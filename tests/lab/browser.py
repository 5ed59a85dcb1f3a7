"""A page in real Chromium that lives for a `with` block."""

import fcntl
import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlsplit

from playwright.sync_api import sync_playwright

from tests.support import need_root

APT = ("apt-get", "-qq", "-o", "DPkg::Lock::Timeout=600")


def chromium():
    """The path of the chromium on PATH, installed first if there is none."""
    if not shutil.which("chromium"):
        need_root("Chromium")
        with Path(tempfile.gettempdir(), "rackwise-chromium.lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not shutil.which("chromium"):
                subprocess.run([*APT, "update"], check=False)  # another lab may hold its lock
                install = ["install", "-y", "--no-install-recommends", "chromium"]
                quiet = ["env", "DEBIAN_FRONTEND=noninteractive"]
                subprocess.run([*quiet, *APT, *install, "fonts-dejavu-core"], check=True)
    return shutil.which("chromium")


@contextmanager
def browser_page(width=1280, height=900):
    """A Playwright page. A script error, a dialog or a request beyond loopback fails the test."""
    problems = []

    def stay_local(route):
        url = urlsplit(route.request.url)
        if url.scheme == "file" or url.hostname in ("127.0.0.1", "localhost", "::1"):
            route.continue_()
        else:
            problems.append(f"request to {route.request.url}")
            route.abort()

    def dismiss(dialog):
        problems.append(f"dialog: {dialog.message}")
        dialog.dismiss()

    path = chromium()
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=path) as app:
        page = app.new_page(viewport={"width": width, "height": height})
        page.set_default_timeout(120_000)
        page.route("**/*", stay_local)
        page.on("pageerror", lambda error: problems.append(f"script error: {error}"))
        page.on("dialog", dismiss)
        yield page
    assert not problems, problems
