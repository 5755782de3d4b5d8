"""Runs a command where a kubelet can change nothing machine-wide: `python -m tests.kubelet.isolate COMMAND`.

The command gets private network, mount, UTS, IPC and PID namespaces, its own /run, /var/lib and
/var/log, an overlay on /etc, and a cgroup of its own for the pods. When it ends, the kernel ends all
that it started.
"""

import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

CGROUP_VARIABLE = "MOORAGE_TEST_CGROUP"
NODE_IP = "192.0.2.1"  # On the namespace's loopback. A kubelet refuses 127.0.0.1 as its node's address.
PROGRAMS = ("unshare", "ip", "containerd", "ctr", "runc", "busybox")

# With protectKernelDefaults the kubelet sets no sysctl, but refuses to start unless it reads these.
EXPECTED_SYSCTLS = {
    "vm/overcommit_memory": 1,
    "vm/panic_on_oom": 0,
    "kernel/panic": 10,
    "kernel/panic_on_oops": 1,
    "kernel/keys/root_maxkeys": 1000000,
    "kernel/keys/root_maxbytes": 25000000,
}

# The shell stays as process 1, since it reaps the orphans that containerd leaves.
SET_UP = f"""
for path in /run /var/lib /var/log; do mkdir -p "$0$path"; mount --bind "$0$path" "$path"; done
mkdir "$0/etc" "$0/etc-work"
mount -t overlay -o "lowerdir=/etc,upperdir=$0/etc,workdir=$0/etc-work" overlay /etc
for name in {" ".join(EXPECTED_SYSCTLS)}; do mount --bind "$0/sysctl/$name" "/proc/sys/$name"; done
ip link set lo up
ip address add {NODE_IP}/32 dev lo
"$@"
exit
"""


@contextmanager
def own_cgroup():
    name, top = f"moorage-test-{os.getpid()}", Path("/sys/fs/cgroup")
    unified = (top / "cgroup.controllers").exists()
    hierarchies = (
        [top] if unified else [each for each in top.iterdir() if each.is_dir() and not each.is_symlink()]
    )
    try:
        for hierarchy in hierarchies:
            (hierarchy / name).mkdir()
            for setting in () if unified else ("cpuset.cpus", "cpuset.mems"):
                if (hierarchy / setting).exists():
                    (hierarchy / name / setting).write_text((hierarchy / setting).read_text())
        yield f"/{name}"
    finally:
        for hierarchy in hierarchies:
            for directory, _, _ in os.walk(hierarchy / name, topdown=False):
                remove_cgroup(Path(directory))


def remove_cgroup(directory):
    """It is busy until its last process has died."""
    deadline = time.monotonic() + 10
    while True:
        try:
            return directory.rmdir()
        except OSError:
            if time.monotonic() > deadline:
                raise
            time.sleep(0.1)


def main(command):
    if os.geteuid() != 0:
        return "A real kubelet needs root."
    if missing := [program for program in PROGRAMS if not shutil.which(program)]:
        return (
            f"Not found: {', '.join(missing)}. On Debian: apt install containerd runc busybox-static iproute2"
        )
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with tempfile.TemporaryDirectory(prefix="moorage-kubelet-") as directory, own_cgroup() as cgroup:
        for name, value in EXPECTED_SYSCTLS.items():
            file = Path(directory, "sysctl", name)
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text(f"{value}\n")
        namespaces = ["--net", "--mount", "--uts", "--ipc", "--pid", "--mount-proc", "--kill-child"]
        arguments = ["unshare", *namespaces, "sh", "-ec", SET_UP, directory, *command]
        try:
            return subprocess.run(arguments, env=os.environ | {CGROUP_VARIABLE: cgroup}).returncode
        except KeyboardInterrupt:
            return 130


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
