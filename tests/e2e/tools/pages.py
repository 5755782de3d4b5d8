"""Runs the commands of a docs page, as a reader would."""

import os
import re
import subprocess
from asyncio import to_thread

from moorage_cli.binaries import find_program
from tests.e2e.commands import CHECKOUT, MOORAGE


def blocks(page, language="sh"):
    return re.findall(rf"(?s)```{language}\n(.*?)\n```", (CHECKOUT / "docs" / page).read_text())


async def run(script, directory, sandbox):
    """With the variables that `moorage demo --keep` prints, and no others."""
    kubectl = await find_program("kubectl")
    environment = {name: value for name, value in os.environ.items() if not name.startswith("MOORAGE_")} | {
        "PATH": f"{MOORAGE.parent}:{kubectl.parent}:{os.environ['PATH']}",
        "KUBECONFIG": str(sandbox.api_server.kubeconfig),
        "KUBECACHEDIR": str(directory / "kubectl-cache"),
        "MOORAGE_URL": sandbox.moorage.gateway_url,
        "MOORAGE_CACHE_DIR": str(kubectl.parents[2]),
        "TMPDIR": str(directory),
    }
    return await to_thread(
        subprocess.run, ["sh", "-ec", script], cwd=directory, env=environment, capture_output=True, text=True
    )
