"""The HTML report in a real browser, where its own security policy applies."""

from steelyard.reports.formats import render
from tests.browser.driving import chromium
from tests.terminal.samples import HOSTILE, finding, review


def test_the_filters_work_and_hostile_text_stays_text(tmp_path):
    report = review(
        finding(id="a", message=HOSTILE),
        finding(
            id="b", path="lib/other.py", severity="low", reviewers=["logic"], novelty="recurring"
        ),
        finding(id="c", folded=True),
    )
    file = tmp_path / "report.html"
    file.write_text(render(report, "html"), encoding="utf-8")
    with chromium() as browser:
        page = browser.new_page()
        faults = []
        for event in ("console", "dialog", "pageerror"):
            page.on(event, lambda fault: faults.append(fault))
        page.goto(file.as_uri())

        def shown():
            return "".join(
                page.locator("article:visible > p > code:last-child").all_text_contents()
            )

        assert "<script>alert(1)</script>" in page.locator("article h2").first.text_content()
        assert shown() == "ab"
        page.get_by_label("Show folded").check()
        page.get_by_label("Only new").check()
        assert shown() == "ac"
        page.get_by_label("Only new").uncheck()
        for label, value in (("Severity", "low"), ("Reviewer", "logic")):
            page.get_by_label(label).select_option(value)
            assert shown() == "b"
            page.get_by_label(label).select_option("")
        page.get_by_label("Search").fill("OTHER.py")
        assert shown() == "b"
    assert faults == []
