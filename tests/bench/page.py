"""The page's first load, and click to paint with 5,000 findings in a file of 10,000 lines."""

import argparse
import resource
import statistics
import tempfile

from tests.browser.driving import button, chromium
from tests.browser.weight import BUDGET_BYTES, first_load
from tests.support.deployment import Deployment

TARGET_MS = 50
# From the input's own time stamp to the task after the frame that shows its effect. A verdict is
# timed twice: until the card says that it is saving, and from the server's answer to "Saved".
STOPWATCH = """() => {
    const time = (start, name) => requestAnimationFrame(() => {
        const { port1, port2 } = new MessageChannel();
        port1.onmessage = () => (window.taken[name] ??= []).push(performance.now() - start);
        port2.postMessage(null);
    });
    window.taken = {};
    for (const type of ["pointerdown", "click", "keydown"]) {
        addEventListener(type, ({ timeStamp }) => time(timeStamp, type), true);
    }
    new MutationObserver(() => {
        const fetched = performance.getEntriesByType("resource");
        const sent = fetched.findLast(({ name }) => name.endsWith("/feedback"));
        if (!sent || !document.querySelector("[aria-current=true] [aria-pressed=true]")) return;
        performance.clearResourceTimings();
        time(sent.responseEnd, "answer");
    }).observe(document.body, { subtree: true, attributeFilter: ["aria-pressed"] });
}"""
SPANS = {
    "pointerdown": "press on a card, to its selection and its line in the editor",
    "click": "click on Accept or Reject, to paint",
    "answer": "the server's answer, to Saved",
    "keydown": "j, to the next card and its line",
}


def crowded_file(findings):
    """Two lines for each finding, which is neither a nit nor folded."""
    return "".join(f"def _run{n}(text{n}):\n    return eval(text{n})\n" for n in range(findings))


def triage(page, clicks):
    """Judges findings spread over the whole list."""
    page.evaluate(STOPWATCH)
    for turn in range(clicks):
        page.locator(".finding-list").evaluate(
            "(list, share) => list.scrollTo(0, list.scrollHeight * share)", turn / clicks
        )
        page.wait_for_timeout(150)
        finding = page.get_by_role("article").nth(4).get_attribute("data-finding")
        card = page.locator(f"[data-finding='{finding}']")
        button(card, "Accept" if turn % 2 else "Reject").click(delay=80)
        card.get_by_text("Saved").wait_for()
        page.wait_for_timeout(150)
        page.keyboard.press("j")
        page.wait_for_timeout(100)
    return page.evaluate("window.taken")


def measure(browser, deployment, findings, clicks):
    url = f"http://127.0.0.1:{deployment.port}"
    page = browser.new_page(viewport={"width": 1440, "height": 900})
    page.set_default_timeout(120_000)
    weight = sum(first_load(page, url).values())
    print(f"first load, gzipped: {weight / 1000:.0f} KB (target: under {BUDGET_BYTES // 1000})")

    code = crowded_file(findings)
    review = deployment.client.post("/analyze", json={"language": "python", "code": code}).json()
    token = deployment.client.headers["Authorization"].split()[-1]
    page.goto(f"{url}/reviews/{review['id']}?token={token}")
    page.get_by_role("article").first.wait_for()
    shown = sum(not finding["folded"] for finding in review["findings"])
    print(f"{shown:,} findings listed, in a file of {len(code.splitlines()):,} lines")

    taken = triage(page, clicks)
    for name, span in SPANS.items():
        median, slow = statistics.median(taken[name]), statistics.quantiles(taken[name], n=20)[-1]
        print(f"  {span}: median {median:.0f} ms, 95% {slow:.0f} ms (target: {TARGET_MS})")
    print(f"  JavaScript heap: {page.evaluate('performance.memory.usedJSHeapSize') / 1e6:.0f} MB")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--findings", type=int, default=5_000)
    parser.add_argument("--baseline", type=int, default=50, help="findings in the small review")
    parser.add_argument("--clicks", type=int, default=25)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, Deployment(folder) as deployment:
        deployment.bring_up("redis", "api", "worker")
        with chromium() as browser:
            for findings in (arguments.findings, arguments.baseline):
                measure(browser, deployment, findings, arguments.clicks)
    peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
    print(f"peak memory of any one process: {peak / 1024:.0f} MB")


if __name__ == "__main__":
    main()
