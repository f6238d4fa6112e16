"""ConvPoint (Boulch 2020): continuous convolutions on point clouds. This module holds only the light specs."""

from ptk_convpoint.recipes import CLASSIFIER_RECIPES, FUSION_RECIPES, PART_RECIPES, SEGMENTER_RECIPES
from pyptk.contracts import LayerSpec, ModelSpec

LAYER = LayerSpec(
    summary="Continuous convolution with learned kernel points (Boulch 2020)",
    factory="ptk_convpoint.layer:ConvPoint",
)

CLASSIFIER = ModelSpec(
    summary="ConvPoint object classifier: five convolutions, 3.8 M parameters",
    task="classification",
    factory="ptk_convpoint.classifier:Classifier",
    recipes=CLASSIFIER_RECIPES,
    importer="ptk_convpoint.importing:classifier",
)

SEGMENTER = ModelSpec(
    summary="ConvPoint scene segmentation: an encoder and a decoder of thirteen convolutions",
    task="scenes",
    factory="ptk_convpoint.segmenter:Segmenter",
    recipes=SEGMENTER_RECIPES,
    importer="ptk_convpoint.importing:segmenter",
)

PART_SEGMENTER = ModelSpec(
    summary="ConvPoint part segmentation: an encoder and a decoder of ten convolutions",
    task="parts",
    factory="ptk_convpoint.segmenter:for_parts",
    recipes=PART_RECIPES,
    importer="ptk_convpoint.importing:part_segmenter",
)

FUSION = ModelSpec(
    summary="Two ConvPoint segmenters, with and without colour, and their residual fusion",
    task="scenes",
    factory="ptk_convpoint.fusion:Fusion",
    recipes=FUSION_RECIPES,
    importer="ptk_convpoint.importing:fusion",
)
