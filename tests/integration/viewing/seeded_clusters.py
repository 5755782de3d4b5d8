"""Small clusters whose pods use every hard rule that `explain` knows, made from a seed."""

import random

from moorage_cli.sandbox.nodes import made_up_node
from tests.e2e.builders import HOSTNAME, ZONE, manifest, pod
from tests.load import sized

APPS, ZONES = ("web", "db", "cache"), ("x", "y", "z")
STATIC, SCARCE, ZONAL, AT_ONCE = "static", "scarce", "zonal", "at-once"
DRIVER = "scarce.example.com"
BOUND = {"pv.kubernetes.io/bind-completed": "yes"}


def storage_classes():
    def storage_class(name, provisioner, mode="WaitForFirstConsumer", **fields):
        return manifest(
            "storage.k8s.io/v1",
            "StorageClass",
            name,
            provisioner=provisioner,
            volumeBindingMode=mode,
            **fields,
        )

    allowed = [{"matchLabelExpressions": [{"key": ZONE, "values": ["x", "y"]}]}]
    return [
        storage_class(STATIC, "kubernetes.io/no-provisioner"),
        storage_class(SCARCE, DRIVER),
        storage_class(ZONAL, "example.com/disk", allowedTopologies=allowed),
        storage_class(AT_ONCE, "example.com/disk", "Immediate"),
        manifest("storage.k8s.io/v1", "CSIDriver", DRIVER, spec={"storageCapacity": True}),
    ]


class SeededCluster:
    def __init__(self, seed, pending):
        self._dice = dice = random.Random(seed)
        self._prefix = f"s{seed}"
        self.namespaces = [f"{self._prefix}-{team}" for team in ("red", "blue")]
        self.storage, self._claims_in_use = [], []
        self.nodes = [self._node(f"{self._prefix}-{number}") for number in range(9)]
        self._names = [each["metadata"]["name"] for each in self.nodes]
        for number in range(5):
            self._volume(f"free-{number}", STATIC, dice.choice([1, 5]), HOSTNAME, dice.choice(self._names))
        for zone in ZONES[:2]:
            fields = {"storageClassName": SCARCE, "nodeTopology": {"matchLabels": {ZONE: zone}}}
            made = manifest(
                "storage.k8s.io/v1", "CSIStorageCapacity", zone, capacity=f"{dice.choice([1, 5])}Gi", **fields
            )
            self.storage.append(self._in(self.namespaces[0], made))
        self.bound = [
            self._pod(f"bound-{number}", 0.15, nodeName=dice.choice(self._names)) for number in range(14)
        ]
        self.pending = [self._pod(f"pending-{number}", 0.25) for number in range(pending)]

    def _node(self, name):
        dice = self._dice
        labels = {ZONE: dice.choice(ZONES)} if dice.random() < 0.9 else {}
        labels |= {"disk": dice.choice(["ssd", "hdd"]), "generation": str(dice.randrange(1, 5))}
        made = made_up_node(
            name, labels, {"cpu": str(dice.choice([4, 8])), "pods": str(dice.choice([3, 20]))}
        )
        taints = [
            {
                "key": key,
                "value": "yes",
                "effect": dice.choice(["NoSchedule", "NoExecute", "PreferNoSchedule"]),
            }
            for key in ("gpu", "spot")
            if dice.random() < 0.15
        ]
        if is_cordoned := dice.random() < 0.1:  # The node controller would add this taint.
            taints.append({"key": "node.kubernetes.io/unschedulable", "effect": "NoSchedule"})
        return made | {"spec": {"taints": taints, "unschedulable": is_cordoned}}

    def _pod(self, name, chance, **spec):
        dice, namespace = self._dice, self._dice.choice(self.namespaces)
        spec |= sized({"cpu": dice.choice(["0", "500m", "1", "3"] + ["6", "500"] * ("nodeName" not in spec))})
        affinity = {}
        if dice.random() < chance:
            spec["containers"][0]["ports"] = [self._port()]
        if dice.random() < chance:
            spec["tolerations"] = [dice.choice([{"operator": "Exists"}, {"key": "gpu", "value": "yes"}])]
        if dice.random() < chance:
            spec["nodeSelector"] = {"disk": "ssd"}
        if dice.random() < chance:
            terms = [{"matchExpressions": [self._requirement()]} for _ in range(dice.randint(1, 2))]
            affinity["nodeAffinity"] = {"nodeSelectorTerms": terms}
        for kind in ("podAffinity", "podAntiAffinity"):
            if dice.random() < chance:
                affinity[kind] = [self._term() for _ in range(dice.randint(1, 2))]
        if dice.random() < 1.5 * chance:
            spec["topologySpreadConstraints"] = [
                self._constraint(key) for key in dice.sample([ZONE, HOSTNAME], dice.randint(1, 2))
            ]
        if dice.random() < 1.5 * chance:
            claims = {
                self._claim(f"{name}-{n}", namespace, "nodeName" in spec) for n in range(dice.randint(1, 2))
            }
            spec["volumes"] = [
                {"name": each, "persistentVolumeClaim": {"claimName": each}} for each in sorted(claims)
            ]
        spec["affinity"] = {
            kind: {"requiredDuringSchedulingIgnoredDuringExecution": each} for kind, each in affinity.items()
        }
        made = pod(name, app=dice.choice(APPS), **spec)
        made["metadata"]["labels"]["track"] = dice.choice(["stable", "canary"])
        return self._in(namespace, made)

    def _port(self):
        dice = self._dice
        address = dice.choice(["0.0.0.0", "192.0.2.1", "192.0.2.2"])
        return {
            "containerPort": 80,
            "hostPort": 80,
            "hostIP": address,
            "protocol": dice.choice(["TCP", "TCP", "UDP"]),
        }

    def _requirement(self):
        return self._dice.choice(
            [
                {
                    "key": ZONE,
                    "operator": self._dice.choice(["In", "NotIn"]),
                    "values": [self._dice.choice(ZONES)],
                },
                {"key": ZONE, "operator": self._dice.choice(["Exists", "DoesNotExist"])},
                {"key": "generation", "operator": self._dice.choice(["Gt", "Lt"]), "values": ["2"]},
            ]
        )

    def _selector(self):
        selector = {"labelSelector": {"matchLabels": {"app": self._dice.choice(APPS)}}}
        return selector | ({"matchLabelKeys": ["track"]} if self._dice.random() < 0.2 else {})

    def _term(self):
        by_label = {"namespaceSelector": {"matchLabels": {"team": "red"}}}
        where = self._dice.choice(
            [{}, {}, {"namespaces": self.namespaces}, {"namespaceSelector": {}}, by_label]
        )
        return {"topologyKey": self._dice.choice([ZONE, HOSTNAME]), **self._selector(), **where}

    def _constraint(self, key):
        dice = self._dice
        return {
            "topologyKey": key,
            "maxSkew": dice.randint(1, 2),
            "whenUnsatisfiable": "DoNotSchedule",
            "minDomains": dice.choice([1, 1, 5]),
            "nodeAffinityPolicy": dice.choice(["Honor", "Ignore"]),
            "nodeTaintsPolicy": dice.choice(["Honor", "Ignore"]),
            **self._selector(),
        }

    def _claim(self, name, namespace, is_in_use):
        """Make a claim, or none, and return the name by which the pod asks for it."""
        dice = self._dice
        sort = (
            "bound"
            if is_in_use
            else dice.choice([STATIC, STATIC, SCARCE, ZONAL, AT_ONCE, "bound", "absent", "taken"])
        )
        taken = [each for where, each in self._claims_in_use if where == namespace]
        if sort in ("absent", "taken"):
            return dice.choice(taken) if sort == "taken" and taken else name
        size, mode = (
            dice.choice([1, 3]),
            "ReadWriteOncePod" if is_in_use and dice.random() < 0.5 else "ReadWriteOnce",
        )
        spec = {
            "storageClassName": sort,
            "accessModes": [mode],
            "resources": {"requests": {"storage": f"{size}Gi"}},
        }
        made = self._in(namespace, manifest("v1", "PersistentVolumeClaim", name, spec=spec))
        if sort == "bound":
            reference = {"claimRef": {"namespace": namespace, "name": name}}
            spec["volumeName"] = self._volume(name, sort, size, ZONE, dice.choice(ZONES), **reference)
            made["metadata"]["annotations"] = BOUND
            self._claims_in_use += [(namespace, name)] * is_in_use
        self.storage.append(made)
        return name

    def _volume(self, name, storage_class, size, key, value, **spec):
        terms = [{"matchExpressions": [{"key": key, "operator": "In", "values": [value]}]}]
        spec |= {
            "storageClassName": storage_class,
            "capacity": {"storage": f"{size}Gi"},
            "accessModes": ["ReadWriteOnce"],
            "local": {"path": "/mnt/disk"},
            "nodeAffinity": {"required": {"nodeSelectorTerms": terms}},
        }
        self.storage.append(manifest("v1", "PersistentVolume", f"{self._prefix}-{name}", spec=spec))
        return f"{self._prefix}-{name}"

    def _in(self, namespace, made):
        made["metadata"]["namespace"] = namespace
        return made
