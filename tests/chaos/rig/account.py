"""The service account of the watchers and the controllers, with tokens that can be revoked."""

from itertools import count

from tests.e2e.builders import manifest

NAME = "moorage"
_RBAC = "rbac.authorization.k8s.io/v1"


class Account:
    def __init__(self, server, client, ports):
        """`ports` gives each kubeconfig's way to the API server."""
        self._server = server
        self._client = client
        self._ports = ports
        self._numbers = count()
        self._token = self._secret = None

    async def create(self):
        subject = {"kind": "ServiceAccount", "name": NAME, "namespace": "default"}
        role = {"kind": "ClusterRole", "name": "cluster-admin"}
        binding = manifest(_RBAC, "ClusterRoleBinding", NAME, subjects=[subject], roleRef=role)
        await self._client.create_all([manifest("v1", "ServiceAccount", NAME), binding])
        await self.rotate()

    async def rotate(self):
        """Return the old token. Each is bound to a Secret, and is void once that has gone."""
        old_token, old_secret = self._token, self._secret
        self._secret = f"token-{next(self._numbers)}"
        await self._client.create(manifest("v1", "Secret", self._secret))
        bound = {"apiVersion": "v1", "kind": "Secret", "name": self._secret}
        path = f"/api/v1/namespaces/default/serviceaccounts/{NAME}/token"
        spec = {"boundObjectRef": bound, "expirationSeconds": 24 * 3600}
        self._token = (await self._client.request("POST", path, json={"spec": spec}))["status"]["token"]
        for kubeconfig, port in self._ports.items():
            self._server.write_kubeconfig(kubeconfig, port, self._token)
        if old_secret:
            await self._client.delete("Secret", old_secret)
        return old_token
