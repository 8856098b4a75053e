"""Chromium and Firefox through WebDriver, with axe-core's accessibility checks."""

import os
from contextlib import contextmanager
from importlib.resources import files

from selenium import webdriver
from selenium.common import NoSuchElementException, StaleElementReferenceException
from selenium.webdriver.common.by import By
from selenium.webdriver.support.expected_conditions import alert_is_present, staleness_of
from selenium.webdriver.support.wait import WebDriverWait

BROWSER_PROGRAMS = {"chromium": ("chromium", "chromedriver"), "firefox": ("firefox-esr", "geckodriver")}
WINDOW_WIDTH, WINDOW_HEIGHT = 1200, 900
_AXE_SCRIPT = files("axe_playwright_python").joinpath("axe.min.js").read_text("utf-8")
_RUN_AXE = """
const { violations } = await axe.run({ iframes: false, preload: false, resultTypes: ["violations"] });
return violations.filter(({ impact }) => ["serious", "critical"].includes(impact))
    .flatMap(({ id, nodes }) => nodes.map((node) => `${id}: ${node.html} ${node.failureSummary}`));
"""


class Browser:
    """A WebDriver session whose methods take CSS selectors."""

    def __init__(self, name, driver, download_directory):
        self.name, self.driver, self.download_directory = name, driver, download_directory

    def wait_until(self, condition, timeout_seconds=60):
        ignored_exceptions = NoSuchElementException, StaleElementReferenceException
        return WebDriverWait(self.driver, timeout_seconds, 0.1, ignored_exceptions).until(lambda _: condition())

    def find_element(self, selector, timeout_seconds=60):
        return self.wait_until(lambda: self.driver.find_element(By.CSS_SELECTOR, selector), timeout_seconds)

    def get_texts(self, selector):
        """Return the text of each rendered element that matches."""
        script = "return [...document.querySelectorAll(arguments[0])].filter((e) => e.checkVisibility())"
        return self.driver.execute_script(f"{script}.map((element) => element.innerText.trim())", selector)

    def get_text(self, selector):
        return self.wait_until(lambda: self.get_texts(selector))[0]

    def get_value(self, selector):
        return self.find_element(selector).get_property("value")

    def run_script(self, script, *arguments):
        return self.driver.execute_script(script, *arguments)

    def click_element(self, selector):
        self.wait_until(lambda: self.driver.find_element(By.CSS_SELECTOR, selector).click() or True)

    def enter_text(self, selector, text):
        element = self.find_element(selector)
        element.clear()
        element.send_keys(str(text))

    def click_and_wait(self, selector, has_confirmation=False):
        """Click, and wait for the page that follows."""
        document = self.find_element("html")
        self.click_element(selector)
        if has_confirmation:
            self.wait_until(lambda: alert_is_present()(self.driver)).accept()
        self.wait_until(lambda: staleness_of(document)(self.driver))
        self.wait_until(lambda: self.run_script("return document.readyState") == "complete")

    def download_file(self, selector):
        """Click, and return the path of the file that the browser saves."""
        for path in self.download_directory.iterdir():
            path.unlink()
        self.click_element(selector)

        def find_complete_file():
            paths = list(self.download_directory.iterdir())
            is_complete = (
                len(paths) == 1 and paths[0].suffix not in (".part", ".crdownload") and paths[0].name[0] != "."
            )
            return is_complete and paths[0].stat().st_size and paths[0]

        return self.wait_until(find_complete_file)

    def has_horizontal_overflow(self):
        return self.run_script("const root = document.documentElement; return root.scrollWidth > root.clientWidth")

    def list_accessibility_violations(self):
        """Return what axe rates serious or critical in the current frame."""
        return self.run_script(f"{_AXE_SCRIPT}\n;return (async () => {{ {_RUN_AXE} }})()")

    @contextmanager
    def use_viewport_width(self, width):
        """Resize the viewport. Neither browser's window can be as narrow as a phone."""
        context = self.driver.current_window_handle
        self.driver.browsing_context.set_viewport(context, viewport={"width": width, "height": 740})
        try:
            yield
        finally:
            viewport = {"width": WINDOW_WIDTH, "height": WINDOW_HEIGHT}
            self.driver.browsing_context.set_viewport(context, viewport=viewport)


@contextmanager
def start_browser(name, browser_path, driver_path, download_directory):
    """Yield a headless browser. With both paths given, Selenium downloads nothing."""
    if name == "chromium":
        options = webdriver.ChromeOptions()
        for argument in (
            "--headless",
            "--disable-component-update",
            "--no-proxy-server",
            "--enable-unsafe-swiftshader",
        ):
            options.add_argument(argument)
        if os.geteuid() == 0:
            options.add_argument("--no-sandbox")  # Chromium does not start as root without it
        options.add_experimental_option("prefs", {"download.default_directory": str(download_directory)})
        driver_class, service = webdriver.Chrome, webdriver.ChromeService(driver_path)
    else:
        options = webdriver.FirefoxOptions()
        options.add_argument("-headless")
        preferences = {
            "browser.download.folderList": 2,
            "browser.download.dir": str(download_directory),
            "browser.download.alwaysOpenPanel": False,
            "network.proxy.type": 0,
        }
        for key, value in preferences.items():
            options.set_preference(key, value)
        driver_class, service = webdriver.Firefox, webdriver.FirefoxService(driver_path)
    options.binary_location, options.enable_bidi, options.unhandled_prompt_behavior = browser_path, True, "ignore"
    with driver_class(options=options, service=service) as driver:
        driver.set_window_size(WINDOW_WIDTH, WINDOW_HEIGHT)
        yield Browser(name, driver, download_directory)
