"""A headless Firefox from conda-forge."""

import asyncio
import os
from contextlib import asynccontextmanager

from selenium import webdriver

from moorage_cli.binaries import PROGRAMS, Package, find_program

PROGRAMS.update({"firefox": Package("firefox", "157"), "geckodriver": Package("geckodriver", "0")})


@asynccontextmanager
async def firefox():
    prefix = (await find_program("firefox")).parents[1]
    options = webdriver.FirefoxOptions()
    options.binary_location = str(prefix / "bin" / "FirefoxApp" / "firefox")
    options.add_argument("-headless")
    options.set_preference("network.dns.disabled", True)  # It needs loopback alone, and must not phone home.
    environment = {
        **os.environ,
        "LD_LIBRARY_PATH": str(prefix / "lib"),
        "FONTCONFIG_PATH": str(prefix / "etc" / "fonts"),
    }
    service = webdriver.FirefoxService(str(await find_program("geckodriver")), env=environment)
    browser = await asyncio.to_thread(webdriver.Firefox, options, service)
    try:
        yield browser
    finally:
        await asyncio.to_thread(browser.quit)
