"""Torch blocks that several models share. Tensors are channels-last."""

from pyptk.nn.block import LayerBlock

__all__ = ["LayerBlock"]
