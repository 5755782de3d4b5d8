"""The console in a real browser, over 5,000 nodes."""

import asyncio

import pytest
from selenium.webdriver.common.by import By

from moorage_cli.waiting import wait_until
from tests.browser import firefox
from tests.e2e.builders import five_three_two, manifest
from tests.unit.viewing.test_explain import storage
from tests.volcano import pod_group, queue_policy
from tests.world import deployment, node, pod_manifest

MARKUP = "<img src=x onerror=\"document.title='broken'\">"
NAMES = [f"{'abc'[number % 3]}{number}" for number in range(5000)]


def cluster(bound):
    spec = {"podSelector": {"matchLabels": {"app": "stuck"}}, "require": 'node.name == ""', "reason": MARKUP}
    condition = {"type": "PodScheduled", "status": "False", "message": MARKUP}
    return [
        *map(node, NAMES),
        *(storage(name, 100) for name in NAMES),
        *deployment(10),
        five_three_two(),
        *(pod_manifest(f"web-{number}", on="a0") for number in range(bound)),
        manifest("moorage.dev/v1alpha1", "PlacementRule", "never", spec=spec),
        pod_manifest("stuck", owner=None, app="stuck") | {"status": {"conditions": [condition]}},
        queue_policy({"maxRunningJobs": 2}),
        pod_group("job", phase="Running"),
    ]


@pytest.mark.timeout(600)  # The first run fetches the browser.
async def test_the_page(moorage):
    await moorage.load(*cluster(bound=2))
    async with firefox() as browser:

        async def run(script):
            return await asyncio.to_thread(browser.execute_script, script)

        async def shows(section, text):
            async def has_text():
                return text in " ".join(
                    (await run(f"return document.getElementById('{section}').innerText")).split()
                )

            await wait_until(has_text, f"{text!r} in {section}")

        await asyncio.to_thread(browser.get, moorage.stack.urls["console"])
        await shows("groups", "default/web a 2 / 5")
        await shows("storage", "Show more (8 of 5000)")
        await shows("queues", "running jobs 1 / 2")
        await shows("lag", "filter ready")
        await shows("waiting", MARKUP)

        browser.find_element(By.LINK_TEXT, "default/stuck").click()
        await shows("explanation", f"5000 rules {MARKUP}")
        await shows("explanation", f"The scheduler last said {MARKUP}")
        assert await run("return [document.title, document.images.length]") == ["Moorage", 0]

        await moorage.load(*cluster(bound=3))
        await shows("groups", "default/web a 3 / 5")

        browser.find_element(By.ID, "search").send_keys("b4999")
        await shows("storage", "b4999 LVM")

        background = "return getComputedStyle(document.body).backgroundColor"
        before = await run(background)
        browser.find_element(By.ID, "theme").click()
        assert await run(background) != before

        fetched = await run("return performance.getEntriesByType('resource').map(each => each.name)")
        assert all(url.startswith(moorage.stack.urls["console"]) for url in fetched)
        assert await run("return document.querySelectorAll('*').length") < 1000
