"""The manual's links lead somewhere, and its policies and make commands are what they claim."""

import os
import re
import subprocess

import pytest

from moorage_cli.validate.run import validate
from tests.e2e.commands import CHECKOUT
from tests.e2e.tools.pages import blocks

PAGES = [*CHECKOUT.glob("*.md"), *(CHECKOUT / "docs").rglob("*.md")]
SOURCES = [each for top in ("k8s", "services", "shared") for each in (CHECKOUT / top).rglob("*")]


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", page.read_text())
    return {re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / name if name else page
        assert target.exists()
        assert not anchor or anchor in anchors(target), f"{name}#{anchor}"


def test_every_page_is_in_the_readme_and_every_page_that_the_source_names_exists():
    pages = {str(each.relative_to(CHECKOUT)) for each in PAGES} - {"README.md"}
    texts = (each.read_text() for each in SOURCES if each.suffix in (".py", ".yaml", ".txt", ".tpl"))

    assert pages == set(re.findall(r"\]\(([^)#]*\.md)", (CHECKOUT / "README.md").read_text()))
    assert set(re.findall(r"docs/[\w/-]+\.md", "".join(texts))) <= pages


def test_every_policy_is_valid(tmp_path):
    examples = (each for page in PAGES for each in blocks(page, "yaml") if each.startswith("apiVersion"))
    (tmp_path / "all.yaml").write_text("\n---\n".join(examples))

    result = validate([tmp_path / "all.yaml"])

    assert (result.faults, result.checked > 5) == ([], True)


def test_the_make_commands_run_what_the_other_tests_do():
    """`make test` cannot run itself. test_demo.py runs the demo, and `make test-fresh` runs it by make."""
    commands = [*blocks("../README.md")[0].splitlines(), blocks("tutorial.md")[0]]
    dry_runs = (each.replace("make", "make --dry-run --no-print-directory", 1) for each in commands)
    printed = [
        subprocess.check_output(each, shell=True, cwd=CHECKOUT, text=True, env={"PATH": os.environ["PATH"]})
        for each in dry_runs
    ]

    demo, tests, kept = (each.splitlines()[-1].strip() for each in printed)
    assert (demo, kept) == (".venv/bin/moorage demo", ".venv/bin/moorage demo --keep")
    assert tests.startswith(".venv/bin/pytest ")
