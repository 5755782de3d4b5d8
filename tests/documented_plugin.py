"""The plugin and its test as docs/plugins.md prints them."""

import re
from pathlib import Path

import moorage

_PAGE = (Path(__file__).parents[1] / "docs/plugins.md").read_text()
_names = {name: getattr(moorage, name) for name in moorage.__all__}
for _block in re.findall(r"```python\n(.*?)```", _PAGE, re.DOTALL):
    exec(_block, _names)

RackPower = _names["RackPower"]
documented_test = _names["test_a_rack_is_full_once_its_power_is_held"]
