"""Naming objects: whole, or as a depth camera sees them."""

from pyptk.tasks.classification.prediction import Prediction
from pyptk.tasks.classification.tabletop import Detection, Detections
from pyptk.tasks.classification.task import Classification
from pyptk.tasks.objects.samples import ObjectSamples
from pyptk.tasks.objects.settings import ObjectSettings

__all__ = ["Classification", "Detection", "Detections", "ObjectSamples", "ObjectSettings", "Prediction"]
