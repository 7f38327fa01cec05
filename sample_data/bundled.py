"""Images that are installed with scikit-image."""

from sst_napari_plugin.metadata import LayerData


def photo() -> list[LayerData]:
    """Load a cup of coffee: CC0 by Rachel Michetti, courtesy of Pikolo Espresso Bar."""
    from skimage import data

    return [(data.coffee(), {"name": "coffee"}, "image")]


def nuclei() -> list[LayerData]:
    """Load the nuclear stain in a section of colonic glands.

    From the Center for Microscopy and Molecular Imaging, with no known copyright restrictions.
    """
    from skimage import color, data

    haematoxylin = color.rgb2hed(data.immunohistochemistry())[..., 0].astype("float32")
    return [(haematoxylin, {"name": "colon nuclei"}, "image")]
