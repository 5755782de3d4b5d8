"""Local storage: the controller's duties."""

from moorage.features.storage.freeing import Freeing
from moorage.features.storage.recording import Recording
from moorage.framework.controller.reconciler import Duty

STORAGE_DUTIES: tuple[type[Duty], ...] = (Recording, Freeing)
