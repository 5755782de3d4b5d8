"""A headless Firefox from conda-forge."""

import asyncio
import os
from contextlib import asynccontextmanager

from selenium import webdriver

from moorage_cli.binaries import PROGRAMS, Package, find_program

# Firefox's package counts on a desktop's GTK and sound library, which a server lacks.
LIBRARIES = {"gtk-launch": Package("gtk3", "3"), "aserver": Package("alsa-lib", "1")}
PROGRAMS.update(
    {"firefox": Package("firefox", "157"), "geckodriver": Package("geckodriver", "0"), **LIBRARIES}
)


@asynccontextmanager
async def firefox():
    prefix, gtk, alsa = [(await find_program(name)).parents[1] for name in ("firefox", *LIBRARIES)]
    options = webdriver.FirefoxOptions()
    options.binary_location = str(prefix / "bin" / "FirefoxApp" / "firefox")
    options.add_argument("-headless")
    options.set_preference("network.dns.disabled", True)  # It needs loopback alone, and must not phone home.
    environment = {
        **os.environ,
        "LD_LIBRARY_PATH": f"{prefix}/lib:{gtk}/lib:{alsa}/lib",
        "FONTCONFIG_PATH": str(gtk / "etc" / "fonts"),
    }
    service = webdriver.FirefoxService(str(await find_program("geckodriver")), env=environment)
    browser = await asyncio.to_thread(webdriver.Firefox, options, service)
    try:
        yield browser
    finally:
        await asyncio.to_thread(browser.quit)
