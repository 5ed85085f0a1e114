"""Headless Chromium and Firefox, which reach nothing but 127.0.0.1, and a page in either."""

import os
from contextlib import contextmanager
from urllib.parse import urlsplit

from selenium import webdriver
from selenium.webdriver.support.wait import WebDriverWait

#: Chromium without its window's interface, which costs more than the pages do. Debian's script of
#: the same name would leave it running when the driver quits.
HEADLESS_SHELL = "/usr/lib/chromium/chromium-headless-shell"


class Page:
    """Reads by script, in one go, because a live page may change between two calls."""

    def __init__(self, browser):
        self.browser = browser

    def each(self, selector, expression="e.innerText"):
        script = f"return [...document.querySelectorAll(arguments[0])].map(e => {expression})"
        return self.browser.execute_script(script, selector)

    def find(self, selector):
        """An element, to click or type in as a user would."""
        return self.browser.find_element("css selector", selector)

    def wait(self, condition):
        WebDriverWait(self.browser, 60, 0.05).until(lambda _: condition())

    def open(self, url):
        self.browser.get(url)

    def follow(self, selector):
        self.open(self.each(selector, "e.href")[0])

    def filter(self, text):
        """Only the last letter is typed, as each key takes a while."""
        self.each("#filter", f"e.value = {text[:-1]!r}")
        self.find("#filter").send_keys(text[-1])

    def enabled(self, within):
        """The labels of the buttons that can be used."""
        return self.each(f"{within} [data-path][aria-disabled=false]")

    def press(self, label):
        """With a double click, which must do no more than one."""
        xpath = f"//main//button[.='{label}'][@aria-disabled='false']"
        button = self.browser.find_element("xpath", xpath)
        actions = webdriver.ActionChains(self.browser, duration=0)
        actions.scroll_to_element(button).double_click(button).perform()

    @contextmanager
    def new_tab(self):
        first = self.browser.current_window_handle
        self.browser.switch_to.new_window("tab")
        try:
            yield
        finally:
            self.browser.close()
            self.browser.switch_to.window(first)

    def refresh(self):
        """Have a live page update now, as it does by itself every 2 seconds."""
        self.browser.execute_async_script("refresh().then(arguments[0])")

    def sign_in(self, button, password):
        """Click what makes the browser ask for a password, and give it."""
        raise NotImplementedError

    def errors(self):
        """Those that the browser has reported since the last call."""
        raise NotImplementedError

    def reset(self):
        self.open("about:blank")
        self.errors()

    def quit(self):
        self.browser.quit()


class ChromiumPage(Page):
    @classmethod
    def start(cls, program):
        options = webdriver.ChromeOptions()
        options.binary_location = program(HEADLESS_SHELL)
        options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
        for flag in (
            "disable-gpu",
            "in-process-gpu",
            "disable-site-isolation-trials",
            "disable-features=BackForwardCache,RenderDocument",  # One process for all pages.
            "disable-smooth-scrolling",
            "disable-quic",
            "disable-sync",
            "disable-dev-shm-usage",
            "disable-background-networking",
            "disable-component-update",
            "no-first-run",
            "no-proxy-server",
            "host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
            "window-size=1280,1000",
            *(["no-sandbox"] if os.geteuid() == 0 else []),
        ):
            options.add_argument(f"--{flag}")
        page = cls(webdriver.Chrome(options, webdriver.ChromeService(program("chromedriver"))))
        page.reset()
        return page

    def emulate(self, width, scheme, media=""):
        size = {"width": width, "height": 900, "deviceScaleFactor": 1, "mobile": False}
        features = [{"name": "prefers-color-scheme", "value": scheme}]
        self.browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", size)
        self.browser.execute_cdp_cmd(
            "Emulation.setEmulatedMedia", {"media": media, "features": features}
        )

    def sign_in(self, button, password):
        """Headless Chromium has no dialog to type in, so the password goes in the URL."""
        url = urlsplit(self.browser.current_url)
        self.find(button).click()
        self.wait(lambda: not self.each(button))
        self.open(url._replace(netloc=f"me:{password}@{url.hostname}:{url.port}").geturl())

    def errors(self):
        return [entry["message"] for entry in self.browser.get_log("browser")]

    def reset(self):
        super().reset()
        self.emulate(1280, "light")
        self.browser.execute_cdp_cmd("Emulation.setTimezoneOverride", {"timezoneId": ""})


class FirefoxPage(Page):
    @classmethod
    def start(cls, program):
        options = webdriver.FirefoxOptions()
        options.binary_location = program("firefox-esr")
        options.enable_bidi = True
        for flag in ("--headless", "--width=1280", "--height=1000"):
            options.add_argument(flag)
        for name, value in {
            "network.dns.disabled": True,
            "network.proxy.type": 0,
            # One process for all pages: each new one takes a second.
            "fission.webContentIsolationStrategy": 0,
            "dom.ipc.processPrelaunch.enabled": False,
            "dom.ipc.keepProcessesAlive.web": 1,
            "dom.ipc.processCount": 1,
            "browser.newtab.preload": False,
            "browser.tabs.remote.separatePrivilegedContentProcess": False,
            "extensions.webextensions.remote": False,
            # It is drawn in software, so nothing is animated.
            "ui.prefersReducedMotion": 1,
            "general.smoothScroll": False,
            "ui.caretBlinkTime": 0,
        }.items():
            options.set_preference(name, value)
        return cls(webdriver.Firefox(options, webdriver.FirefoxService(program("geckodriver"))))

    def __init__(self, browser):
        super().__init__(browser)
        self._errors = []
        browser.script.add_javascript_error_handler(lambda error: self._errors.append(error.text))

    def sign_in(self, button, password):
        handler = self.browser.network.add_auth_handler("me", password)
        self.find(button).click()
        self.wait(lambda: self.each(button, "e.hidden") == [True])
        self.browser.network.remove_auth_handler(handler)

    def errors(self):
        """Only those of scripts."""
        errors, self._errors = self._errors, []
        return errors

    def quit(self):
        # Selenium would wait 10 seconds for the thread that reads the closed socket.
        self.browser._websocket_connection.response_wait_timeout = 0
        super().quit()
