"""A headless Firefox from conda-forge."""

import asyncio
import os
from contextlib import asynccontextmanager

from selenium import webdriver

from moorage_cli.binaries import Package, find_package

FIREFOX, DRIVER = Package("firefox", "157"), Package("geckodriver", "0")
# Firefox's package counts on a desktop's GTK and sound library, which a server lacks.
GTK, ALSA = Package("gtk3", "3"), Package("alsa-lib", "1")


@asynccontextmanager
async def firefox():
    prefix, driver, gtk, alsa = [await find_package(each) for each in (FIREFOX, DRIVER, GTK, ALSA)]
    options = webdriver.FirefoxOptions()
    options.binary_location = str(prefix / "bin" / "FirefoxApp" / "firefox")
    options.add_argument("-headless")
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
