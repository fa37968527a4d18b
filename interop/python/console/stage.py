"""The processes of a test: `klamm`, and Chromium."""

import os
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from playwright.sync_api import Browser, Locator, Page, ViewportSize, expect, sync_playwright

PATIENCE_S = 120
# On a busy machine, a broker can stall for longer than the console waits by default.
PATIENT = ["--command-property", "socket.connection.setup.timeout.ms=60000"]
QUIET = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-gpu",
    "--disable-quic",
    "--disable-sync",
    "--no-first-run",
]


class Stage(ExitStack):
    """Ends all that it has started."""

    def __init__(self, klamm: str) -> None:
        super().__init__()
        self.klamm = klamm
        self.browser: Browser | None = None

    def serve(self, *settings: str, flags: tuple[str, ...] = ()) -> tuple[str, str]:
        """Starts a broker with a console, and gives the address of each."""
        data = self.enter_context(tempfile.TemporaryDirectory())
        settings += ("group.initial.rebalance.delay.ms=0", "offsets.topic.num.partitions=3")
        overrides = [word for setting in settings for word in ("--override", setting)]
        if not any(setting.startswith("listeners=") for setting in settings):
            flags += ("--listen", "127.0.0.1:0")
        lines = self._start("serve", "--data-dir", data, "--console", ":0", *flags, *overrides)
        return lines[0].split("://")[1], lines[-1].split()[-1]

    def console(self, bootstrap: str, *flags: str) -> str:
        """Starts `klamm console`, and gives its URL."""
        words = ["console", "--listen", ":0", "--bootstrap-server", bootstrap, *PATIENT, *flags]
        return self._start(*words)[-1].split()[-1]

    def _start(self, *words: str) -> list[str]:
        own = {name: value for name, value in os.environ.items() if not name.startswith("KAFKA_")}
        child = subprocess.Popen([self.klamm, *words], stdout=subprocess.PIPE, text=True, env=own)
        self.enter_context(child)
        self.callback(child.kill)
        lines = []
        for line in child.stdout or []:
            lines.append(line.strip())
            if line.startswith("Console on "):
                return lines
        raise RuntimeError(f"klamm {words} ended after {lines}")

    @contextmanager
    def visit(self, url: str) -> Iterator[Page]:
        """A new visitor. Any script error, breach of the policy or outside request fails it."""
        if self.browser is None:
            path = shutil.which("chromium")
            assert path, "chromium is not on the PATH"
            chromium = self.enter_context(sync_playwright()).chromium
            self.browser = self.enter_context(chromium.launch(executable_path=path, args=QUIET))
            expect.set_options(timeout=PATIENCE_S * 1000)
        size = ViewportSize(width=1280, height=800)
        with self.browser.new_context(viewport=size, timezone_id="UTC") as context:
            context.set_default_timeout(PATIENCE_S * 1000)
            page = context.new_page()
            errors: list[str] = []
            requests: list[str] = []
            page.on("pageerror", lambda error: errors.append(str(error)))
            page.on("dialog", lambda dialog: errors.append(f"a script said {dialog.message}"))
            page.on("console", lambda message: errors.append(message.text))
            page.on("request", lambda request: requests.append(request.url))
            page.goto(url)
            try:
                yield page
            finally:
                # Chromium also reports each call that is refused.
                errors = [it for it in errors if "the server responded with a status" not in it]
                assert not errors, errors
            assert all(it.startswith(url.split("/#")[0]) for it in requests), requests


def rows(page: Page, table: str) -> Locator:
    return page.locator(f'table[aria-label="{table}"] tbody tr')


def press(page: Page, button: str) -> None:
    page.get_by_role("button", name=button, exact=True).click()


def follow(page: Page, link: str) -> None:
    page.get_by_role("main").get_by_role("link", name=link, exact=True).click()


@contextmanager
def toast(page: Page, text: str) -> Iterator[None]:
    """Expects the block to bring up this note. A note goes by itself, so its text is kept."""
    keep = """notes => new MutationObserver(() => {
        if (notes.firstChild?.checkVisibility()) notes.dataset.said = notes.textContent;
    }).observe(notes, { childList: true })"""
    page.locator(".toasts").evaluate(keep)
    yield
    expect(page.locator(".toasts")).to_have_attribute("data-said", text)
