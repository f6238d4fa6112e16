"""DeLA (Chen et al. 2023). This module holds only the light specs."""

from ptk_plugin_dela import recipes
from pyptk.contracts import LayerSpec, ModelSpec

EDGE_POOL = LayerSpec(
    summary="A linear map, and the neighbours' maximum less the point's own value (Chen et al. 2023)",
    factory="ptk_plugin_dela.blocks:EdgePool",
)

CLASSIFIER = ModelSpec(
    summary="DeLA object classifier: one position code per stage, then edge pools",
    task="classification",
    factory="ptk_plugin_dela.classifier:Classifier",
    recipes=recipes.CLASSIFIER,
)

SEGMENTER = ModelSpec(
    summary="DeLA scene segmentation: the sum of all stages, with no decoder",
    task="scenes",
    factory="ptk_plugin_dela.segmenter:Segmenter",
    recipes=recipes.SEGMENTER,
)
