"""Keys in a layer's metadata by which readers and samples speak to the panels."""

from typing import Any, TypeAlias

TREE = "sst_tree"
"""A `Tree` to open."""
TRUTH = "sst_truth"
"""True for a ground truth."""
MODEL = "sst_model"
"""The name of the model that suits an image."""
OWNED = "sst_overlay"
"""True for a layer that the plugin draws and removes."""
EDITED = "sst_edited"
"""True for one of those that the user may paint on."""

LayerData: TypeAlias = tuple[Any, dict[str, Any], str]
