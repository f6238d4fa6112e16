"""PointNet (Qi et al. 2017a) and PointNet++ (Qi et al. 2017b). This module holds only the light specs."""

from ptk_pointnet2 import recipes
from pyptk.contracts import LayerSpec, ModelSpec

SET_ABSTRACTION = LayerSpec(
    summary="An MLP on each neighbour and the maximum, at one scale or several (Qi et al. 2017)",
    factory="ptk_pointnet2.abstraction:SetAbstraction",
)

FEATURE_PROPAGATION = LayerSpec(
    summary="Inverse-distance interpolation and an MLP on each point (Qi et al. 2017)",
    factory="ptk_pointnet2.propagation:FeaturePropagation",
)

POINTNET = ModelSpec(
    summary="PointNet object classifier, with both learned transforms, 3.5 M parameters",
    task="classification",
    factory="ptk_pointnet2.pointnet:PointNet",
    recipes=recipes.POINTNET,
)

CLASSIFIER = ModelSpec(
    summary="PointNet++ object classifier, single-scale, 1.5 M parameters",
    task="classification",
    factory="ptk_pointnet2.classifier:Classifier",
    recipes=recipes.CLASSIFIER,
    importer="ptk_pointnet2.importing:single_scale",
)

MULTI_SCALE_CLASSIFIER = ModelSpec(
    summary="PointNet++ object classifier, multi-scale, 1.7 M parameters",
    task="classification",
    factory="ptk_pointnet2.classifier:multi_scale",
    recipes=recipes.CLASSIFIER,
    importer="ptk_pointnet2.importing:multi_scale",
)

VIEW_CLASSIFIER = ModelSpec(
    summary="A small multi-scale PointNet++ that learns from views of meshes (Filipović et al. 2018)",
    task="classification",
    factory="ptk_pointnet2.classifier:for_views",
    recipes=recipes.VIEW_CLASSIFIER,
)

SEGMENTER = ModelSpec(
    summary="PointNet++ scene segmentation: four abstractions and four propagations",
    task="scenes",
    factory="ptk_pointnet2.segmenter:Segmenter",
    recipes=recipes.SEGMENTER,
    importer="ptk_pointnet2.importing:segmenter",
)

PART_SEGMENTER = ModelSpec(
    summary="PointNet++ part segmentation, single-scale, 1.4 M parameters",
    task="parts",
    factory="ptk_pointnet2.segmenter:for_parts",
    recipes=recipes.PART_SEGMENTER,
    importer="ptk_pointnet2.importing:part_segmenter",
)
