"""The names that users rely on, one a line: python -m tests.integration.compatibility.surface"""

import ast
import inspect
from dataclasses import fields, is_dataclass
from pathlib import Path

import typer
from msgspec import inspect as shapes

import moorage
from moorage import testing
from moorage.cluster.node import Node
from moorage.features.registry import BuiltInConfig as Config
from moorage.features.registry import crd_files
from moorage.features.storage.gauges import GAUGES
from moorage.framework import plugins
from moorage.kube.manifests import read_manifests
from moorage_cli.main import build_app
from moorage_webhook.service import ROUTE

CHECKOUT = Path(__file__).parents[3]
METRIC_TYPES = {
    "Counter": "counter",
    "Gauge": "gauge",
    "GaugeMetricFamily": "gauge",
    "Histogram": "histogram",
}
# The rest of these classes is for Moorage's own policies.
PLUGIN_MEMBERS = {
    "Cluster": "nodes",
    "NodePolicy": "demand filter score scopes usage counts remedy weight",
    "NodeView": "name labels annotations allocatable pods requested charges used",
    "Pod": "namespace name uid labels annotations requests priority owner",
}


def surface():
    commands = _command(typer.main.get_command(build_app()), "moorage")
    settings = _settings(shapes.type_info(Config), "")
    return sorted({*commands, *settings, *_crds(), *_metrics(), *_plugin_api(), f"webhook {ROUTE}"})


def _command(command, name):
    yield f"command {name}"
    for each in command.params:
        if each.param_type_name == "argument":
            yield f"argument {name} {each.name}"
            continue
        yield from (f"flag {name} {flag}" for flag in (*each.opts, *each.secondary_opts))
        variables = [each.envvar] if isinstance(each.envvar, str) else each.envvar or ()
        yield from (f"variable {name} {each.opts[0]} {variable}" for variable in variables)
    for word, below in getattr(command, "commands", {}).items():
        yield from _command(below, f"{name} {word}")


def _settings(shape, path):
    match shape:
        case shapes.StructType():
            for field in shape.fields:
                key = f"{path}.{field.encode_name}".lstrip(".")
                yield from (f"setting {key}", *_settings(field.type, key))
        case shapes.DictType():
            yield from _settings(shape.value_type, f"{path}.NAME")
        case shapes.LiteralType():
            yield from (f"setting {path} = {value}" for value in shape.values)


def _crds():
    for crd in (each for file in crd_files(upstream=False) for each in read_manifests(file)):
        spec = crd["spec"]
        for version in (each for each in spec["versions"] if each["served"]):
            kind = f"{spec['names']['kind']}/{version['name']}"
            yield f"crd {kind} is {crd['metadata']['name']}, {spec['scope']}"
            yield from (f"crd {kind} is also {name}" for name in spec["names"].get("shortNames", ()))
            yield from _schema(version["schema"]["openAPIV3Schema"], f"crd {kind} ")


def _schema(schema, path):
    yield from (f"{path} = {value}" for value in schema.get("enum", ()))
    if "default" in schema:
        yield f"{path} defaults to {schema['default']}"
    if "items" in schema:
        yield from _schema(schema["items"], f"{path}[]")
    for name, below in schema.get("properties", {}).items():
        yield f"{path}.{name} {below.get('type', 'any')}"
        yield from _schema(below, f"{path}.{name}")


def _metrics():
    """From the source, since no one process has them all, and a label shows only once it is used."""
    yield from (f"metric {name} gauge" for name in GAUGES)
    for path in (each for top in ("services", "shared") for each in (CHECKOUT / top).rglob("*.py")):
        text = path.read_text()
        for call in ast.walk(ast.parse(text)) if "prometheus_client" in text else ():
            match call:
                case ast.Call(ast.Name(kind), [ast.Constant(name), _, *rest]) if kind in METRIC_TYPES:
                    name += "_total" if kind == "Counter" else ""
                    yield f"metric {name} {METRIC_TYPES[kind]}"
                    for labels in (*rest, *(each.value for each in call.keywords if "label" in each.arg)):
                        yield from (f"metric {name} by {label}" for label in ast.literal_eval(labels))


def _plugin_api():
    yield f"plugin entry points {plugins.GROUP}"
    cluster = moorage.Cluster()
    samples = {"Cluster": cluster, "NodeView": moorage.NodeView(Node(name="n"), cluster, None)}
    for name in moorage.__all__:
        exported = getattr(moorage, name)
        yield f"plugin {name}" + (f" = {exported}" if isinstance(exported, int) else _parameters(exported))
        if is_dataclass(exported):
            yield from (f"plugin {name} field {at} {each.name}" for at, each in enumerate(fields(exported)))
        for member in set(PLUGIN_MEMBERS.get(name, "").split()) & set(dir(samples.get(name, exported))):
            yield f"plugin {name}.{member}{_parameters(getattr(exported, member, None))}"
    for name in testing.__all__:
        yield f"plugin testing.{name}{_parameters(getattr(testing, name))}"
    for name, method in vars(testing.Scheduler).items():
        if not name.startswith("_"):
            yield f"plugin testing.Scheduler.{name}{_parameters(method)}"


def _parameters(function):
    """Those that a caller has to give."""
    if not inspect.isfunction(inspect.unwrap(function)):
        return ""
    every = inspect.signature(function).parameters.values()
    return f"({', '.join(each.name for each in every if each.default is each.empty)})"


if __name__ == "__main__":
    print(*surface(), sep="\n")
