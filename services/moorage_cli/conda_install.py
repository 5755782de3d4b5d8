"""Installs one conda-forge package: `python -m moorage_cli.conda_install SPEC PREFIX ERROR_FILE`.

It is a process of its own because rattler's threads can crash the interpreter while that shuts down.
"""

import asyncio
import os
import sys
from pathlib import Path


async def install(spec: str, prefix: Path) -> None:
    import rattler  # Left out of the container image, so its absence is one of the errors to report.

    downloads = prefix.parent / "downloads"
    records = await rattler.solve(
        ["conda-forge"],
        [spec],
        gateway=rattler.Gateway(cache_dir=downloads / "index"),
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    megabytes = sum(record.size or 0 for record in records) / 1e6
    names = ", ".join(record.name.normalized for record in records)
    print(f"  {megabytes:.0f} MB: {names}", file=sys.stderr, flush=True)
    await rattler.install(records, prefix, cache_dir=downloads / "packages")


def main(spec: str, prefix: str, error_file: str) -> None:
    try:
        asyncio.run(install(spec, Path(prefix)))
    except Exception as error:  # rattler's errors share no base class.
        Path(error_file).write_text(str(error))
        os._exit(1)
    os._exit(0)  # Skips the shutdown.


if __name__ == "__main__":
    main(*sys.argv[1:])
