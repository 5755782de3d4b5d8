"""The CRDs and examples, which lie at the top of a checkout and inside this package in a wheel."""

from pathlib import Path

_PACKAGE = Path(__file__).parent
_ROOT = _PACKAGE / "data" if (_PACKAGE / "data").is_dir() else _PACKAGE.parents[1]

EXAMPLES = _ROOT / "examples"


def crd_files(*, upstream: bool) -> list[Path]:
    """Return Moorage's own CRDs, followed by other projects' if `upstream` is set."""
    folders = ["crds", "upstream-crds"] if upstream else ["crds"]
    return [file for folder in folders for file in sorted((_ROOT / "k8s" / folder).glob("*.yaml"))]
