import pytest
from playwright.sync_api import expect

from tests.browser.driving import chromium
from tests.support.server import server  # noqa: F401

_PATIENCE_MS = 60_000


# Playwright keeps an event loop running, which must end before other tests start theirs.
@pytest.fixture(scope="module")
def browser():
    expect.set_options(timeout=_PATIENCE_MS)
    with chromium() as launched:
        yield launched


@pytest.fixture
def visit(browser):
    """Opens a tab. The test fails if any tab throws, breaks its policy or asks another host."""
    faults = []

    def on_request(request):
        if not request.url.startswith("http://127.0.0.1:"):
            faults.append(request.url)

    def on_console(message):
        if "Content Security Policy" in message.text:
            faults.append(message.text)

    with browser.new_context(viewport={"width": 1366, "height": 768}) as context:
        context.set_default_timeout(_PATIENCE_MS)
        context.on("weberror", lambda thrown: faults.append(thrown.error))
        context.on("request", on_request)
        context.on("console", on_console)

        def open_tab(address):
            page = context.new_page()
            page.goto(address)
            return page

        yield open_tab
    assert faults == []
