"""Labelling the parts of objects of known categories."""

from pyptk.tasks.parts.settings import PartSettings
from pyptk.tasks.parts.task import Parts

__all__ = ["PartSettings", "Parts"]
