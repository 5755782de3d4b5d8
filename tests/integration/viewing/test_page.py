"""The console's everyday jobs, in a real browser."""

import os
import re
import signal

import pytest
from selenium.webdriver import Keys

from moorage_cli.waiting import wait_until
from tests.browser import Page, firefox
from tests.e2e.builders import five_three_two, group, manifest, spread_policy
from tests.load import load_policy, node_metrics
from tests.unit.viewing.test_explain import storage
from tests.volcano import pod_group, queue_policy
from tests.world import deployment, node, pod_manifest

pytestmark = pytest.mark.timeout(600)  # The first run fetches the browser.

MARKUP = "<img src=x onerror=\"document.title='broken'\">"
MESSAGE = f"0/3 nodes are available: 3 {MARKUP}. preemption: it would not help."
LONG = "a" + "-very-long-name" * 12
FOCUSED = "return document.activeElement.id || document.activeElement.textContent"
GREEN = """
return [...document.querySelectorAll('body *')].filter((each) => {
  const [red, green, blue] = getComputedStyle(each).color.match(/[\\d.]+/g).map(Number);
  return each.checkVisibility() && green > red + 30 && green > blue + 30;
}).length
"""


def rejected(name, **options):
    condition = {"type": "PodScheduled", "status": "False", "message": MESSAGE}
    return pod_manifest(name, **options) | {"status": {"conditions": [condition]}}


def cluster(names=("a1", "b1", LONG), policy=None, bound=2):
    rule = {"podSelector": {"matchLabels": {"app": "stuck"}}, "require": 'node.name == ""', "reason": MARKUP}
    gated = pod_manifest("gated", owner=None, app="other")
    gated["spec"]["schedulingGates"] = [{"name": "example.com/quota"}]
    return [
        *map(node, names),
        *(storage(name, 100) for name in names),
        node_metrics(names[0], cpu=16),
        *deployment(10),
        policy or five_three_two(),
        *(pod_manifest(f"web-{number}", on=names[0]) for number in range(bound)),
        manifest("moorage.dev/v1alpha1", "PlacementRule", "never", spec=rule),
        load_policy(app="other"),
        rejected("stuck", owner=None, app="stuck"),
        rejected("web-waits"),
        gated,
        queue_policy({"maxRunningJobs": 2, "budget": {"period": "Month", "hours": {"cpu": 50}}}),
        pod_group("job", phase="Running"),
    ]


@pytest.fixture(scope="module")
async def browser():
    async with firefox() as browser:
        yield browser


@pytest.fixture
async def page(moorage, browser):
    await moorage.load(*cluster())
    page = Page(browser, moorage.stack.urls["console"])
    await page.open()
    await page.shows("groups", "default/web SpreadPolicy web a 2 / 5")
    yield page
    await moorage.forget_grants()


async def test_the_overview_and_every_card_with_names_as_text(page, moorage):
    await moorage.ask("/scheduler/predicates", {"Pod": pod_manifest("held"), "NodeNames": ["a1"]})

    await page.shows("status", "^Live$")
    await page.shows("counts", "3 nodes 2 pods placed 3 waiting 1 gated 4 policies 0 not enforced")
    await page.shows("attention", f"default/stuck and 1 more wait {re.escape(MESSAGE)}")
    await page.shows("map", "a 2 nodes 2% 0% b 1 node 0%")
    await page.shows("waiting", re.escape(MESSAGE))
    await page.shows("groups", "1 waiting web-waits")
    await page.shows("gated", "default/gated example.com/quota")
    await page.shows("usage", "running jobs 1 / 2 .* hours of cpu 0 / 50")
    await page.shows("decisions", "filter default/held offered 1")
    await page.shows("holds", "default/held")
    await page.shows("lag", "redis ready .*filter ready")
    await page.click("waiting", "default/stuck")
    await page.shows("panel", f"Blocked by Moorage .* 3 {re.escape(MARKUP)} rules")
    assert await page.run("return [document.title, document.images.length]") == ["Moorage", 0]
    fetched = await page.run("return performance.getEntriesByType('resource').map(each => each.name)")
    assert all(url.startswith(page.url) for url in fetched)

    background = "return getComputedStyle(document.body).backgroundColor"
    before = await page.run(background)
    await page.press(Keys.ESCAPE)
    await page.click("top", "Theme")
    assert await page.run(background) != before


async def test_a_policy_that_breaks_says_why_and_keeps_its_workload(page, moorage):
    await page.shows("policies", "SpreadPolicy default/web Enforce Scheduling Valid 3 1")

    await moorage.load(*cluster(policy=spread_policy(group("a"), group("a"))))

    await page.shows(
        "policies", "SpreadPolicy default/web Enforce Scheduling Invalid 3 1 group a is listed twice"
    )
    await page.shows("attention", "SpreadPolicy default/web is invalid group a is listed twice")
    await page.shows("groups", r"default/web SpreadPolicy web \(invalid policy\) 2 / 10")


async def test_policies_nodes_and_pods_link_to_each_other_by_addresses_that_can_be_shared(page):
    await page.click("policies", "SpreadPolicy default/web")
    await page.shows("panel", "Its groups of nodes a 2 nodes")
    await page.click("panel", "default/web-0")
    await page.shows("panel", "Placed The pod is placed, on a1")
    await page.click("panel", "a1")
    await page.shows(
        "panel", "Node a1 Close Requested .*pool 0 / 100Gi Load .*16.5 / 64 .*default/web-1 .*Holds"
    )

    await page.open(await page.run("return location.hash"))

    await page.click("panel", "SpreadPolicy default/web")
    await page.shows("panel", "Mode Enforce, at Scheduling")


async def test_search_and_names_that_lead_nowhere(page, moorage):
    await page.search("STUCK")
    await page.shows("panel", "default/stuck Close Blocked by Moorage")
    await page.search("Web-")
    await page.shows("panel", "pod default/web-0 pod default/web-1 pod default/web-waits")
    await page.shows("waiting", "^Waiting pods .*default/web-waits")
    await page.search("a/b/../%zz?")
    await page.shows("panel", "No pod, node or policy has")
    expected = {
        "#/pod/stuck": "Did you mean default/stuck",
        "#/node/..%2F..": "Moorage knows no node",
        "#/policy/SpreadPolicy/default/absent": "Moorage knows no policy SpreadPolicy default/absent",
        "#/pod/%E0%A4%A": "This address names no pod, node or policy",
        "#/constructor/x": "This address names no pod, node or policy",
        "#/pod/default/web-1": "The pod is placed",
    }
    for address, message in expected.items():
        await page.run(f"location.hash = '{address}'")
        await page.shows("panel", message)

    await moorage.load(*cluster(bound=1))

    await page.shows("panel", "no pod or PodGroup default/web-1. It may have been deleted.")


async def test_focus_survives_a_refresh_enters_the_panel_and_comes_back(page, moorage):
    await page.shows("waiting", "default/stuck")
    await page.run("""document.querySelector('#waiting a[href$="/stuck"]').focus()""")

    await moorage.load(*cluster(), rejected("earlier", owner=None))
    await page.shows("waiting", "default/earlier")

    assert await page.run(FOCUSED) == "default/stuck"
    await page.press(Keys.ENTER)
    await page.shows("panel", "Blocked by Moorage")
    assert await page.run(FOCUSED) == "panel"
    await page.press(Keys.ESCAPE)

    async def is_closed():
        return await page.run("return document.getElementById('panel').hidden")

    await wait_until(is_closed, "the panel to close")
    assert await page.run(FOCUSED) == "default/stuck"


@pytest.mark.parametrize(
    "address", ["", f"#/node/{LONG}", "#/pod/default/stuck", "#/policy/SpreadPolicy/default/web"]
)
async def test_nothing_is_wider_than_a_phone(page, address):
    await page.open(address, width=390)
    await page.shows("storage", LONG)
    await page.shows("panel" if address else "map", "very-long|2 nodes")

    too_wide = """
    const parts = document.querySelectorAll('html, .card > div, #panel > div');
    const wide = [...parts].filter((each) => each.scrollWidth > each.clientWidth);
    return [innerWidth, ...wide.map((each) => each.innerText)];
    """
    assert await page.run(too_wide) == [390]


STOPS = {
    "watcher": ("Stale: watcher", "no watcher is publishing"),
    "redis": ("Stale: Redis", "Redis is unreachable"),
    "console": ("No connection", "Moorage has stopped"),
}


@pytest.mark.parametrize(("part", "words"), STOPS.items(), ids=STOPS)
async def test_when_a_part_stops_it_is_named_every_card_has_its_age_and_nothing_is_green(
    page, moorage, part, words
):
    await page.shows("status", "^Live$")
    assert await page.run(GREEN) > 0
    os.kill(moorage.stack.children[part].pid, signal.SIGSTOP)
    try:
        await page.shows("status", f"^{words[0]}$")
        await page.shows("banner", words[1])
        ages = await page.run(
            "return [...document.querySelectorAll('.card .age')].map((each) => each.innerText)"
        )
        assert all(re.fullmatch(r"\d+ s old", age) for age in ages), ages
        assert await page.run(GREEN) == 0
    finally:
        os.kill(moorage.stack.children[part].pid, signal.SIGCONT)
    await page.shows("status", "^Live$")
    assert "s old" not in await page.text("waiting")


async def test_five_thousand_nodes_make_a_small_page(page, moorage):
    await moorage.load(*cluster([f"{'abc'[number % 3]}{number}" for number in range(5000)]))

    await page.shows("map", "a 1667 nodes The fullest 120 are shown")
    await page.shows("storage", r"Show more \(8 of 5000\)")
    assert await page.run("return document.querySelectorAll('*').length") < 1500
    await page.search("B4999")
    await page.shows("storage", "b4999 LVM")
    await page.shows("panel", "Node b4999")
