"""Writing to claims."""

from collections.abc import Mapping

from moorage.cluster.volumes import CLAIMS, Claim
from moorage.framework.controller.writer import Writer


async def annotate_claim(
    writer: Writer, action: str, claim: Claim, annotations: Mapping[str, str | None]
) -> bool:
    """Annotate the claim only if it is still at this version, since it may have been bound or selected."""
    metadata = {"uid": claim.uid, "resourceVersion": claim.version, "annotations": annotations}
    return await writer.patch(
        action, writer.resources[CLAIMS].path(claim.namespace, claim.name), {"metadata": metadata}
    )
