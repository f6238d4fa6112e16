"""What a plugin is. Nothing here imports torch, and this module stays light enough for listing plugins.

The heavier contracts are public in their own modules: `dataset`, `plan`, `config`, `card` and `progress`.
"""

from pyptk.contracts.specs import DatasetSpec, LayerSpec, ModelSpec, Recipe, Spec

__all__ = ["DatasetSpec", "LayerSpec", "ModelSpec", "Recipe", "Spec"]
