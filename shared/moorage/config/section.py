"""The base of the settings file's sections."""

from collections.abc import Sequence
from typing import Annotated

import msgspec

from moorage.framework.policy import AnyPolicy

Weight = Annotated[float, msgspec.Meta(gt=0, le=1000)]


class Section(msgspec.Struct, frozen=True, forbid_unknown_fields=True, rename="camel"):
    def policies(self) -> Sequence[AnyPolicy]:
        """The policies that these settings are for."""
        return ()
