from pathlib import Path

from moorage_cli.stack.plan import StackSettings, command_for, plan_replicas


def commands(**settings):
    settings = StackSettings(**settings)
    replicas = plan_replicas(settings)
    return {replica.name: command_for(replica, settings, replicas, "redis://db") for replica in replicas}


def values(command, flag):
    return [word.partition("=")[2] for word in command.arguments if word.startswith(f"{flag}=")]


def test_gateway_is_told_of_every_replica_of_a_worker():
    planned = commands(replicas=2)

    ports = [port for name in ("filter-1", "filter-2") for port in values(planned[name], "--port")]
    assert values(planned["gateway"], "--filter-url") == [f"http://127.0.0.1:{port}" for port in ports]
    assert len(set(ports)) == 2


def test_cluster_in_files_needs_no_controller():
    planned = commands(cluster=[Path("a.yaml"), Path("b.yaml")])

    assert "controller" not in planned
    assert values(planned["watcher"], "--cluster") == ["a.yaml", "b.yaml"]


def test_children_do_not_inherit_the_parents_settings(monkeypatch):
    monkeypatch.setenv("MOORAGE_CLUSTER", "parent.yaml")

    environment = commands()["watcher"].environment

    assert "MOORAGE_CLUSTER" not in environment
    assert environment["MOORAGE_REDIS_URL"] == "redis://db"


def test_children_reach_loopback_without_the_users_proxy(monkeypatch):
    monkeypatch.setenv("no_proxy", "example.com")

    assert commands()["watcher"].environment["no_proxy"] == "example.com,127.0.0.1"
