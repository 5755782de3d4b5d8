"""A ValidatingAdmissionPolicy on a real API server, for the length of a block."""

import uuid
from contextlib import asynccontextmanager

from moorage.kube.api import ApiError
from moorage_cli.waiting import wait_until
from tests.e2e.builders import manifest

MESSAGE = "frozen for the audit"
_API = "admissionregistration.k8s.io/v1"


@asynccontextmanager
async def denying(client, condition, reason="Invalid"):
    """Deny each write that meets a CEL condition."""
    name = f"deny-{uuid.uuid4()}"
    everything = {"apiGroups": ["*"], "apiVersions": ["*"], "resources": ["*/*"]}
    policy = {
        "matchConstraints": {"resourceRules": [everything | {"operations": ["CREATE", "UPDATE"]}]},
        "validations": [
            {
                "expression": f"!(object.metadata.?name.orValue('') == '{name}' || {condition})",
                "message": MESSAGE,
                "reason": reason,
            }
        ],
    }
    binding = {"policyName": name, "validationActions": ["Deny"]}
    await client.create(manifest(_API, "ValidatingAdmissionPolicy", name, spec=policy))
    await client.create(manifest(_API, "ValidatingAdmissionPolicyBinding", name, spec=binding))

    async def is_allowed():
        probe = manifest("v1", "Namespace", name)
        try:
            return await client.request("POST", "/api/v1/namespaces", params={"dryRun": "All"}, json=probe)
        except ApiError:
            return False

    async def is_denied():
        return not await is_allowed()

    try:
        await wait_until(is_denied, "the admission policy to apply")
        yield
    finally:
        await client.delete("ValidatingAdmissionPolicyBinding", name)
        await client.delete("ValidatingAdmissionPolicy", name)
    await wait_until(is_allowed, "the admission policy to be gone")
