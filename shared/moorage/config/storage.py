"""Settings of local storage."""

from moorage.config.section import Section


class LocalStorageSettings(Section, frozen=True):
    pass
