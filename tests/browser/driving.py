"""Chromium, and the page as a person finds their way around it."""

import contextlib
import shutil
from pathlib import Path

from playwright.sync_api import expect, sync_playwright

AXE = Path(__file__).parents[2] / "frontend/node_modules/axe-core/axe.min.js"
_QUIET = (
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
)


@contextlib.contextmanager
def chromium():
    """The one on PATH, or else Playwright's own."""
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=_QUIET
        ) as browser,
    ):
        yield browser


def button(within, name):
    return within.get_by_role("button", name=name, exact=True)


def editor(page):
    return page.get_by_role("textbox", name="Code")


def card(page, text):
    return page.get_by_role("article").filter(has_text=text)


def meter(page, reviewer):
    return page.get_by_role("meter", name=reviewer, exact=True)


def review(page):
    before = page.url
    button(page, "Review").click()
    page.wait_for_url(lambda url: "/reviews/" in url and url != before)


def paste(page, code):
    editor(page).fill(code)
    review(page)


def review_folder(page, folder):
    page.get_by_role("radio", name="Folder").check()
    page.get_by_label("Path").fill(str(folder))
    review(page)
    expect(score(page)).to_be_visible()


def score(page):
    """It shows once a review is complete."""
    return page.get_by_text("/100")


def downloaded(page, link):
    with page.expect_download() as download:
        page.get_by_role("link", name=link).click()
    return download.value.path().read_text()


def accessibility_faults(page):
    """What axe holds to be serious or critical, in either theme."""
    if not page.evaluate("'axe' in window"):
        page.evaluate(AXE.read_text())
    faults = []
    for scheme, only in (("dark", {"runOnly": ["color-contrast"]}), ("light", {})):
        page.emulate_media(color_scheme=scheme)
        options = {"resultTypes": ["violations"], **only}
        faults += [
            f"{scheme}: {violation['id']}: {node['html']}: {node['failureSummary']}"
            for violation in page.evaluate("options => axe.run(options)", options)["violations"]
            if violation["impact"] in ("serious", "critical")
            for node in violation["nodes"]
        ]
    return faults
