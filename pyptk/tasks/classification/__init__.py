"""Naming whole objects."""

from pyptk.tasks.classification.samples import ObjectSamples, ObjectSettings
from pyptk.tasks.classification.task import Classification, Prediction

__all__ = ["Classification", "ObjectSamples", "ObjectSettings", "Prediction"]
