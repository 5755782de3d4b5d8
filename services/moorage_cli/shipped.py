"""The examples, which lie at the top of a checkout and inside this package in a wheel."""

from pathlib import Path

_PACKAGE = Path(__file__).parent
_ROOT = _PACKAGE / "data" if (_PACKAGE / "data").is_dir() else _PACKAGE.parents[1]

EXAMPLES = _ROOT / "examples"
