from moorage_gpu_memory import GpuMemory

from moorage.testing import Scheduler, node, pod

KEY = "example.com/gpu-memory"


def gpu_pod(name, memory, on=""):
    return pod(name, annotations={KEY: memory}, node=on)


def two_gpus(*pods):
    return Scheduler(
        GpuMemory(), node("gpu-1", labels={KEY: "24Gi"}), node("gpu-2", labels={KEY: "24Gi"}), *pods
    )


def test_bound_pods_use_memory_up():
    offer = two_gpus(gpu_pod("running", "12Gi", on="gpu-1")).filter(gpu_pod("train", "16Gi"))

    assert offer.nodes == {"gpu-2"}
    assert offer.rejected["gpu-1"].detail == "needs 16384Mi, free is 12288Mi"


def test_a_pod_that_is_not_bound_yet_holds_every_node_that_it_was_offered():
    scheduler, first, second = two_gpus(), gpu_pod("first", "16Gi"), gpu_pod("second", "16Gi")
    assert scheduler.filter(first).nodes == {"gpu-1", "gpu-2"}
    assert scheduler.filter(second).nodes == set()

    scheduler.bind(first, "gpu-1")

    assert scheduler.filter(second).nodes == {"gpu-2"}


def test_the_busier_node_scores_higher():
    scores = two_gpus(gpu_pod("running", "12Gi", on="gpu-1")).scores(gpu_pod("small", "6Gi"))

    assert scores == {"gpu-1": 5, "gpu-2": 2.5}
