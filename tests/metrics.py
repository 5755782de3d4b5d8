"""Reads a running service's Prometheus metrics."""

import aiohttp
from prometheus_client.parser import text_string_to_metric_families


async def metric(url, name, **labels):
    """The values of the samples that have this name and these labels, among others."""
    async with aiohttp.request("GET", f"{url}/metrics", raise_for_status=True) as response:
        lines = [line for line in (await response.text()).splitlines() if line.startswith(name)]
    return [
        sample.value
        for family in text_string_to_metric_families("\n".join(lines))
        for sample in family.samples
        if sample.name == name and labels.items() <= sample.labels.items()
    ]
