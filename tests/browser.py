"""A headless Firefox from conda-forge."""

import asyncio
import os
import re
from contextlib import asynccontextmanager, suppress

from selenium import webdriver
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.common.by import By

from moorage_cli.binaries import Package, find_package
from moorage_cli.errors import WaitTimeoutError
from moorage_cli.waiting import wait_until

FIREFOX, DRIVER = Package("firefox", "157"), Package("geckodriver", "0")
# Firefox's package counts on a desktop's GTK and sound library, which a server lacks.
GTK, ALSA = Package("gtk3", "3"), Package("alsa-lib", "1")


@asynccontextmanager
async def firefox():
    prefix, driver, gtk, alsa = [await find_package(each) for each in (FIREFOX, DRIVER, GTK, ALSA)]
    options = webdriver.FirefoxOptions()
    options.binary_location = str(prefix / "bin" / "FirefoxApp" / "firefox")
    options.add_argument("-headless")
    options.enable_bidi = True
    options.set_preference("network.dns.disabled", True)  # It needs loopback alone, and must not phone home.
    environment = {
        **os.environ,
        "LD_LIBRARY_PATH": f"{prefix}/lib:{gtk}/lib:{alsa}/lib",
        "FONTCONFIG_PATH": str(gtk / "etc" / "fonts"),
    }
    service = webdriver.FirefoxService(str(driver / "bin" / "geckodriver"), env=environment)
    browser = await asyncio.to_thread(webdriver.Firefox, options, service)
    try:
        yield browser
    finally:
        await asyncio.to_thread(browser.quit)


class Page:
    """The console's page in a browser. Selenium blocks, so each call runs in a thread."""

    def __init__(self, browser, url):
        self._browser, self.url = browser, url

    async def open(self, address="", width=1400):
        await asyncio.to_thread(self._browser.get, "about:blank")
        # Firefox makes no window narrower than 500 px, but WebDriver BiDi sets any viewport.
        context = self._browser.browsing_context
        viewport = {"width": width, "height": 900}
        await asyncio.to_thread(
            context.set_viewport, context=self._browser.current_window_handle, viewport=viewport
        )
        await asyncio.to_thread(self._browser.get, f"{self.url}/{address}")

    async def run(self, script):
        return await asyncio.to_thread(self._browser.execute_script, script)

    async def text(self, card):
        return " ".join((await self.run(f"return document.getElementById('{card}').innerText")).split())

    async def shows(self, card, pattern):
        async def has_text():
            return re.search(pattern, await self.text(card))

        with suppress(WaitTimeoutError):
            await wait_until(has_text, pattern, timeout=30)
        assert await has_text(), f"{pattern!r} is not in: {await self.text(card)}"

    async def click(self, card, text):
        await self.shows(card, re.escape(text))
        found = self._browser.find_element(By.ID, card).find_element(By.XPATH, f".//*[text()='{text}']")
        await asyncio.to_thread(found.click)

    async def search(self, text):
        """Replace the search box's text, and press Enter."""
        box = self._browser.find_element(By.ID, "search")
        await asyncio.to_thread(box.clear)
        await asyncio.to_thread(box.send_keys, text, Keys.ENTER)

    async def press(self, key):
        await asyncio.to_thread(ActionChains(self._browser).send_keys(key).perform)
