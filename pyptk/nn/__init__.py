"""Torch blocks that several models share. Tensors are channels-last."""

from pyptk.nn.block import LayerBlock, shared_mlp
from pyptk.nn.native import as_buffer, geometry_buffers, runs_natively
from pyptk.nn.network import Dropout, Neighborhoods, PlannedNetwork, Sizes

__all__ = [
    "Dropout",
    "LayerBlock",
    "Neighborhoods",
    "PlannedNetwork",
    "Sizes",
    "as_buffer",
    "geometry_buffers",
    "runs_natively",
    "shared_mlp",
]
