"""Opens pages in Chromium and says what is wrong with each."""

from importlib.resources import files

from django.conf import settings

from tests.runs.console.run.scenes import client_of

DESK, PHONE = {"width": 1280, "height": 900}, {"width": 390, "height": 800}
STATUSES = {
    "no such item": 404,
    "bad request": 400,
    "forbidden": 403,
    "not found": 404,
    "server error": 500,
}

_AXE = (files("axe_playwright_python") / "axe.min.js").read_text(encoding="utf-8")
_VIOLATIONS = """async (options) => {
    // Colours are judged once they have faded in, and axe's own copies of style sheets are inline.
    for (let fades; (fades = document.getAnimations()).length; ) fades.forEach((f) => f.cancel());
    const {violations} = await axe.run({...options, preload: false, resultTypes: ["violations"]});
    return violations.map(({id, nodes}) => `${id}: ${nodes[0].html} ${nodes[0].failureSummary}`);
}"""
# Only colours differ in the dark, and only the layout on a phone.
_EVERY_RULE = {"rules": {"target-size": {"enabled": True}}}
_COLOUR_RULES = {"runOnly": ["color-contrast", "link-in-text-block"]}
_LAYOUT_RULES = {"runOnly": ["scrollable-region-focusable", "target-size"]}
# axe's time goes by the element, so of rows that differ only in their words it sees the first.
_DROP_REPEATS = """() => {
    document.querySelectorAll("[data-live]").forEach((region) => region.removeAttribute("id"));
    const shape = (e) => `${e.tagName}.${e.classList}(${[...e.children].map(shape)})`;
    for (const list of document.querySelectorAll("tbody, ul, ol, select, .stack, .divided, g")) {
        const seen = new Set();
        for (const row of [...list.children]) {
            if (seen.has(shape(row))) row.remove();
            seen.add(shape(row));
        }
    }
}"""
_WIDTH = "document.documentElement.scrollWidth"


def log_in(page, address, user):
    page.context.clear_cookies(name=settings.SESSION_COOKIE_NAME)
    if user:
        cookie = client_of(user).cookies[settings.SESSION_COOKIE_NAME]
        page.context.add_cookies([{"name": cookie.key, "value": cookie.value, "url": address}])


def double_click(button):
    """As over a slow line: the first click's request arrives, and the browser drops its answer."""
    button.evaluate(
        "({form}) => fetch(form.getAttribute('action') ?? location,"
        " {method: 'POST', body: new FormData(form), redirect: 'manual'}).then(() => null)"
    )
    with button.page.expect_navigation():
        button.click()


class Inspector:
    def __init__(self, page, address, people, thorough):
        self.page, self.address, self.people, self.thorough = page, address, people, thorough
        self.who, self.errors = "nobody", []
        # Chromium logs each breach of the content policy as an error.
        page.on("console", self._logged)
        page.on("pageerror", lambda error: self.errors.append(str(error)))

    def _logged(self, message):
        # It also logs the status of an error page itself.
        own_status = "status of" in message.text and message.location["url"] == self.opened
        if message.type == "error" and not own_status:
            self.errors.append(f"{message.text} {message.location['url']}")

    def open(self, who, path):
        if who != self.who:
            self.page.goto("about:blank")  # or the last page would poll as the new person
            log_in(self.page, self.address, self.people.get(who))
        self.who, self.opened = who, self.address + path
        self.page.set_viewport_size(DESK)
        self.page.emulate_media(color_scheme="light", reduced_motion="reduce")
        return self.page.goto(self.opened)

    def faults(self):
        page = self.page
        page.evaluate("document.querySelectorAll('details').forEach((d) => { d.open = true; })")
        found = ["planted markup became an element"] if page.locator("#planted").count() else []
        page.set_viewport_size(PHONE)
        if (width := page.evaluate(_WIDTH)) > PHONE["width"]:
            found.append(f"phone: the page is {width} px wide")
        page.set_viewport_size(DESK)
        if not self.thorough:
            page.evaluate(_DROP_REPEATS)
        page.evaluate(_AXE)
        found += page.evaluate(_VIOLATIONS, _EVERY_RULE)
        page.emulate_media(color_scheme="dark")
        found += [f"dark: {each}" for each in page.evaluate(_VIOLATIONS, _COLOUR_RULES)]
        if self.thorough:
            page.set_viewport_size(PHONE)
            found += [f"phone: {each}" for each in page.evaluate(_VIOLATIONS, _LAYOUT_RULES)]
        found, self.errors = found + self.errors, []
        return found

    def walk(self, pages):
        """The faults of each page that has any."""
        found = {}
        for name, (who, path) in pages.items():
            status = self.open(who, path).status
            found[name] = self.faults()
            if status != STATUSES.get(name, 200):
                found[name].append(f"status {status}")
        return [f"{name}: {fault}" for name, faults in found.items() for fault in faults]
