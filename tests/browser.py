"""Pages opened in Chromium and Firefox, through Selenium. A test fails if its page tries a request or throws.

Each browser is started once for all tests, and is skipped if it or its driver is not on PATH.
"""

import shutil

import pytest
from selenium import webdriver
from selenium.webdriver.common.actions.action_builder import ActionBuilder
from selenium.webdriver.common.actions.pointer_input import PointerInput
from selenium.webdriver.support.select import Select
from selenium.webdriver.support.wait import WebDriverWait

LAPTOP, PHONE = (1280, 720), (390, 720)
PATIENCE_S = 120
_WATCH_FOR_FAULTS = """() => {
  window.faults = [];
  for (const kind of ["error", "unhandledrejection", "securitypolicyviolation"]) {
    addEventListener(kind, (event) => faults.push(`${kind}: ${event.message ?? event.reason ?? event.blockedURI}`));
  }
}"""


def _on_path(*names):
    return next(filter(None, map(shutil.which, names)), None) or pytest.skip(f"no {names[0]} on PATH")


def start_chromium():
    options = webdriver.ChromeOptions()
    options.binary_location = _on_path("chromium", "chromium-browser", "google-chrome")
    options.enable_bidi = True
    for flag in ("headless", "no-sandbox", "disable-gpu", "disable-background-networking", "disable-component-update"):
        options.add_argument(f"--{flag}")
    options.add_argument("--disable-dev-shm-usage")
    options.add_argument("--host-resolver-rules=MAP * ~NOTFOUND")
    return webdriver.Chrome(options, webdriver.ChromeService(_on_path("chromedriver")))


def start_firefox():
    options = webdriver.FirefoxOptions()
    options.binary_location = _on_path("firefox", "firefox-esr")
    options.enable_bidi = True
    options.add_argument("--headless")
    options.set_preference("network.dns.disabled", True)
    options.set_preference("network.captive-portal-service.enabled", False)
    return webdriver.Firefox(options, webdriver.FirefoxService(_on_path("geckodriver")))


class Tab:
    """A browser's one tab, used as a reader would. Points on the map are (lon, lat)."""

    def __init__(self, driver):
        self.driver = driver
        driver.script.add_preload_script(_WATCH_FOR_FAULTS)

    def open(self, path, size=LAPTOP):
        self.close()
        viewport = dict(zip(("width", "height"), size, strict=True))
        self.driver.browsing_context.set_viewport(self.driver.current_window_handle, viewport)
        self.driver.get(path.resolve().as_uri())
        self.wait("faults.length || !document.getElementById('status')")
        assert not self.get("faults")
        return self

    def close(self):
        """Leave the page, and fail if it threw or fetched anything."""
        if self.driver.current_url.startswith("file:"):
            faults = self.get("[...faults, ...performance.getEntriesByType('resource').map((each) => each.name)]")
            ActionBuilder(self.driver).clear_actions()
            self.driver.get("about:blank")
            assert not faults

    def get(self, expression, *arguments):
        """The value of a JavaScript expression, which sees the page's own names and `arguments`."""
        return self.driver.execute_script(f"return ({expression})", *arguments)

    def wait(self, expression):
        WebDriverWait(self.driver, PATIENCE_S, poll_frequency=0.02).until(lambda _: self.get(expression))

    def settle(self):
        """Wait until the map is repainted where it came to rest."""
        self.wait("!map.restTimer")

    def repaint(self):
        """Repaint at once. Only drags and clicks wait for the page to do so itself, which is enough to test that."""
        self.get("map.restTimer && map.rest()")

    def find(self, selector):
        return self.driver.find_element("css selector", selector)

    def text(self, selector):
        """The text of the first match; empty if it is hidden."""
        return self.get("arguments[0].checkVisibility() ? arguments[0].innerText : ''", self.find(selector))

    def texts(self, selector):
        return self.get("[...document.querySelectorAll(arguments[0])].map((each) => each.innerText)", selector)

    def box(self, selector):
        return self.get("arguments[0].getBoundingClientRect().toJSON()", self.find(selector))

    def press(self, label):
        """Click the button, check box or summary with this text."""
        self.driver.find_element("xpath", f"//*[self::button or self::label or self::summary][.='{label}']").click()
        self.repaint()

    def choose(self, control, option):
        Select(self.find(f"select[aria-label='{control}']")).select_by_visible_text(option)

    def type(self, selector, *keys):
        self.get("arguments[0].focus()", self.find(selector))
        webdriver.ActionChains(self.driver).send_keys(*keys).perform()
        self.repaint()

    def pixel(self, point):
        return self.get("map.pixel(...arguments)", *map(float, point))

    def is_in_sight(self, point):
        """Whether the point is in the window, with nothing lying over the map there."""
        return self.get("document.elementFromPoint(...arguments)?.id", *self.pixel(point)) == "canvas"

    def colour_at(self, point, down_px=0):
        """The colour that the map has at a point, as #rrggbb; None where nothing is painted."""
        (x, y), box = self.pixel(point), self.box("#canvas")
        pixel = round(x - box["left"]), round(y - box["top"]) + down_px
        *colour, opacity = self.get("[...map.canvas.getContext('2d').getImageData(...arguments, 1, 1).data]", *pixel)
        return "#" + bytes(colour).hex() if opacity else None

    def hover(self, point, down_px=0):
        """Move the mouse to a point, and return the tooltip."""
        x, y = self.pixel(point)
        actions = ActionBuilder(self.driver, duration=0)
        actions.pointer_action.move_to_location(round(x), round(y) + down_px)
        actions.perform()
        return self.text("#tooltip")

    def drag(self, *strokes, kind="mouse"):
        """Press, move and let go. Each stroke lists the pixels that one pointer passes; all move together."""
        actions = ActionBuilder(self.driver, PointerInput(kind, f"{kind}0"), duration=0)
        more = [actions.add_pointer_input(kind, f"{kind}{number}") for number in range(1, len(strokes))]
        for pointer, stroke in zip([actions.pointer_inputs[0], *more], strokes, strict=True):
            for step, (x, y) in enumerate(stroke):
                pointer.create_pointer_move(duration=0, x=round(x), y=round(y), origin="viewport")
                if step == 0:
                    pointer.create_pointer_down(button=0)
            pointer.create_pointer_up(0)
        actions.perform()
        self.settle()

    def click(self, point, kind="mouse"):
        """Click a point of the map, or tap it if `kind` is "touch"."""
        self.drag([self.pixel(point)], kind=kind)


@pytest.fixture(scope="session", params=[start_chromium, start_firefox], ids=["chromium", "firefox"])
def browser(request):
    with request.param() as driver:
        yield Tab(driver)


@pytest.fixture
def open_page(browser):
    """Open a map page from disk, at the size of a laptop unless told otherwise, and wait until it is drawn."""
    yield browser.open
    browser.close()
