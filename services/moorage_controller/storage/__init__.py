"""Local storage: the controller's duties."""

from moorage_controller.duty import Duty

STORAGE_DUTIES: tuple[type[Duty], ...] = ()
