"""What a first visit costs."""

import gzip

from playwright.sync_api import expect

BUDGET_BYTES = 300_000


def first_load(page, url):
    """The gzipped size of everything that the first screen fetches, by address."""
    responses = []
    page.on("requestfinished", lambda request: responses.append(request.response()))
    page.goto(url)
    expect(page.get_by_role("meter").first).to_be_visible()
    page.evaluate("document.fonts.ready")
    return {response.url: len(gzip.compress(response.body(), 6)) for response in responses}
