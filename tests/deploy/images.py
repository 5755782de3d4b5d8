"""Base images made from this machine's own programs, since the engine's namespace can pull nothing.

`python -m tests.deploy.images` downloads the wheels that the Dockerfile installs. Run it outside.
"""

import re
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path
from tempfile import TemporaryDirectory

import pip
import trustme

from moorage_cli.binaries import cache_directory

CHECKOUT = Path(__file__).parents[2]
RELEASE = "a083cb9"
"""The commit of version 0.1.0."""
WHEELS = cache_directory() / "wheels"
# What a manylinux wheel takes for granted.
SYSTEM_LIBRARIES = (
    "libstdc++.so.6",
    "libgcc_s.so.1",
    "libpthread.so.0",
    "libdl.so.2",
    "librt.so.1",
    "libutil.so.1",
)


def output(*command):
    return subprocess.run(command, capture_output=True, text=True).stdout


def has_release():
    return (
        subprocess.run(["git", "cat-file", "-e", RELEASE], cwd=CHECKOUT, capture_output=True).returncode == 0
    )


def released_source(directory):
    archive = subprocess.check_output(["git", "archive", RELEASE], cwd=CHECKOUT)
    subprocess.run(["tar", "-x", "-C", directory], input=archive, check=True)
    return directory


def copy(root, file, to=None):
    target = root / str(to or file).lstrip("/")
    target.parent.mkdir(parents=True, exist_ok=True)
    shutil.copy(file, target)


def copy_libraries(root, *programs):
    for library in set(re.findall(r"(/\S+) \(0x", output("ldd", *programs))):
        copy(root, library)


def with_programs(root, *programs):
    """A shell, and these programs on its path. Each also keeps its place, where it finds its libraries."""
    copy(root, shutil.which("busybox"), "/bin/busybox")
    for applet in set(output("busybox", "--list").split()) - {"busybox"}:
        (root / "bin" / applet).symlink_to("busybox")
    (root / "usr/local/bin").mkdir(parents=True)
    (root / "tmp").mkdir()
    for program in programs:
        copy(root, program)
        (root / "usr/local/bin" / program.name).symlink_to(program)
    # ldd does not name the loader for a program that needs nothing else, so Python stands in.
    copy_libraries(root, *programs, Path(sys.executable).resolve())
    return root


def with_python(root, wheels_url):
    python, library = Path(sys.executable).resolve(), Path(sysconfig.get_path("stdlib"))
    with_programs(root, python)
    (root / "usr/local/bin/python").symlink_to(python)
    unneeded = shutil.ignore_patterns("site-packages", "test", "config-*", "idlelib", "*.opt-?.pyc")
    shutil.copytree(library, root / library.relative_to("/"), ignore=unneeded)
    shutil.copytree(Path(pip.__file__).parent, root / library.relative_to("/") / "pip")
    copy_libraries(root, *library.glob("lib-dynload/*.so"))
    for name, path in re.findall(r"(\S+) \(.*\) => (\S+)", output("ldconfig", "-p")):
        if name in SYSTEM_LIBRARIES:
            copy(root, path)
    for directory in ("etc/uv", "etc/ssl/certs"):
        (root / directory).mkdir(parents=True)
    # uv does not start with no authority at all.
    trustme.CA().cert_pem.write_to_path(root / "etc/ssl/certs/ca-certificates.crt")
    (root / "etc/uv/uv.toml").write_text(f'no-index = true\nfind-links = ["{wheels_url}"]\n')
    pip_settings = f"no-index = true\nfind-links = {wheels_url}\ntrusted-host = {wheels_url.split('/')[2]}"
    (root / "etc/pip.conf").write_text(f"[global]\n{pip_settings}\nbreak-system-packages = true\n")
    return root


if __name__ == "__main__":
    download = [sys.executable, "-m", "pip", "download", "--quiet", "--dest", WHEELS]
    with TemporaryDirectory() as directory:
        for source in (CHECKOUT, released_source(Path(directory))):
            subprocess.run([*download, "--requirement", source / "requirements.lock"], check=True)
    subprocess.run([*download, "hatchling"], check=True)
