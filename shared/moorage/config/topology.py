"""Settings of NUMA-aware placement and overcommit."""

from moorage.config.section import Section


class NumaSettings(Section, frozen=True):
    pass


class OvercommitSettings(Section, frozen=True):
    pass
