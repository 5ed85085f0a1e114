"""Headless Chromium and Firefox, which reach nothing but 127.0.0.1, and a page in either."""

import os

from selenium import webdriver
from selenium.webdriver.support.wait import WebDriverWait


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
        options.binary_location = program("chromium")
        options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
        for flag in (
            "headless",
            "disable-gpu",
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

    def errors(self):
        return [entry["message"] for entry in self.browser.get_log("browser")]

    def reset(self):
        super().reset()
        self.emulate(1280, "light")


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
        }.items():
            options.set_preference(name, value)
        return cls(webdriver.Firefox(options, webdriver.FirefoxService(program("geckodriver"))))

    def __init__(self, browser):
        super().__init__(browser)
        self._errors = []
        browser.script.add_javascript_error_handler(lambda error: self._errors.append(error.text))

    def errors(self):
        """Only those of scripts."""
        errors, self._errors = self._errors, []
        return errors

    def quit(self):
        # Selenium would wait 10 seconds for the thread that reads the closed socket.
        self.browser._websocket_connection.response_wait_timeout = 0
        super().quit()
