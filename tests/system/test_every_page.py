"""One page of each URL name that links lead to, in a real browser."""

from collections import deque
from urllib.parse import parse_qsl, unquote, urlsplit

from axe_playwright_python.sync_playwright import Axe
from django.urls import Resolver404, resolve

from bench.servers import running_misstep, wait_for
from tests.system.stores import fill
from tests.system.test_browser import sign_in

DESKTOP, PHONE = {"width": 1280, "height": 800}, {"width": 390, "height": 800}
# Swagger UI draws this one, so its looks are not ours to mend.
FOREIGN = {"api-docs"}
# If the crawl misses one of these, a section has gone out of reach.
EXPECTED = set(
    """overview board alerts handover alert-rules channels issues issue traces trace review judge
    calibration playbooks playbook readiness prompts prompt tools tool tools-check cases case sets
    set run run-attempts settings detectors endpoints prices members data audit system""".split()
)
# Axe's time goes into long lists, so it sees one row of each shape.
_DROP_REPEATS = """() => {
  const seen = new Set();
  const rows = "tbody tr, .item, .detector, .spread, .markdown li, .sidebar nav > *";
  for (const row of document.querySelectorAll(rows)) {
    const parts = [row, ...row.querySelectorAll("*")];
    const shape = parts.map((e) => [e.tagName, e.classList, e.getAttributeNames()]).join();
    if (seen.has(shape)) row.remove();
    seen.add(shape);
  }
}"""
_SERIOUS_FINDINGS = """async (options) => {
  const { violations } = await axe.run({ resultTypes: ["violations"], ...options });
  return violations
    .filter(({ impact }) => impact === "serious" || impact === "critical")
    .map(({ id, nodes }) => `${id}: ${nodes[0].html}`);
}"""


def kind_of(url):
    """Its URL's name. The dashboards share one, and are different pages."""
    try:
        match = resolve(unquote(urlsplit(url).path))
    except Resolver404:
        return url, None
    return match.url_name, match.kwargs.get("name")


def crawl(page, starts, problems):
    """Yield with the tab on each kind of page. Links with other parameters are only fetched."""
    origin = urlsplit(starts[0]).netloc
    waiting, opened, fetched = deque(starts), set(), set()
    while waiting:
        url = waiting.popleft()
        kind = kind_of(url)
        shape = kind, frozenset(dict(parse_qsl(urlsplit(url).query)))
        if shape in fetched and url not in starts:
            continue
        fetched.add(shape)
        response = page.request.get(url)
        if not response.ok:
            problems.append(f"{url}: status {response.status}")
        elif response.headers["content-type"].startswith("text/html"):
            if kind[0] in FOREIGN or (kind in opened and url not in starts):
                continue
            opened.add(kind)
            page.goto(url)
            page.locator(".loading").wait_for(state="detached")
            links = page.eval_on_selector_all("a[href]", "all => all.map(a => a.href)")
            waiting += [a for a in links if urlsplit(a).netloc == origin and a not in starts]
            yield kind[0]


def faults_of(page, axe):
    page.emulate_media(color_scheme="dark")
    page.set_viewport_size(PHONE)
    width = page.evaluate("document.documentElement.scrollWidth")
    faults = [f"{width} px wide on a phone"] if width > PHONE["width"] else []
    page.evaluate(_DROP_REPEATS)
    page.evaluate(axe.axe_script)  # the content security policy refuses a script tag
    # Only colours change with the scheme, and only what scrolls with the width.
    rules = ["color-contrast", "link-in-text-block", "scrollable-region-focusable"]
    faults += [f"dark: {each}" for each in page.evaluate(_SERIOUS_FINDINGS, {"runOnly": rules})]
    page.emulate_media(color_scheme="light")
    page.set_viewport_size(DESKTOP)
    slow_and_never_serious = {"region": {"enabled": False}}
    return faults + page.evaluate(_SERIOUS_FINDINGS, {"rules": slow_and_never_serious})


def test_every_page_opens_fits_a_phone_and_is_accessible(page, tmp_path, stack):
    """The `page` fixture fails the test on a console error."""
    with running_misstep(tmp_path, stack, "--demo") as server:
        wait_for(lambda: "is ready" in server.log.read_text())
        fill(server)
        axe, reached = Axe(), set()
        page.goto(server.url)
        problems = [f"sign-in: {each}" for each in faults_of(page, axe)]
        sign_in(page, server)
        page.wait_for_url("**/p/*")
        # Project 2 is the demo. Project 1 has the regression run, and is quick to export.
        paths = "2 2/ask?q=order 1/cases 1/sets 1/traces/export?as=jsonl".split()
        starts = [f"{server.url}/p/{path}" for path in paths]
        for name in crawl(page, starts, problems):
            reached.add(name)
            problems += [f"{page.url}: {each}" for each in faults_of(page, axe)]
    assert problems == []
    assert EXPECTED - reached == set()
