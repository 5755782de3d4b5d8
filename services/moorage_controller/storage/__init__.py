"""Local storage: the controller's duties."""

from moorage.framework.controller.reconciler import Duty
from moorage_controller.storage.freeing import Freeing
from moorage_controller.storage.recording import Recording

STORAGE_DUTIES: tuple[type[Duty], ...] = (Recording, Freeing)
