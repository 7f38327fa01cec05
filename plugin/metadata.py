"""Keys in a layer's metadata by which readers and samples speak to the panels."""

from typing import Any

TREE = "sst_tree"
"""A `Tree` to open."""
TRUTH = "sst_truth"
"""True for a ground truth."""
OWNED = "sst_overlay"
"""The `id` of a layer that the plugin draws and removes."""

type LayerData = tuple[Any, dict[str, Any], str]


def is_overlay(layer: Any) -> bool:
    """Tell whether the plugin draws a layer. A duplicate of such a layer is the user's."""
    return bool(layer.metadata.get(OWNED) == id(layer))
