"""Labelling every point of a scene."""

from pyptk.tasks.scenes.settings import SceneSettings
from pyptk.tasks.scenes.task import Scenes

__all__ = ["SceneSettings", "Scenes"]
