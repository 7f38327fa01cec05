"""Images that are installed with scikit-image."""

from sst_napari_plugin.metadata import MODEL, LayerData


def photo() -> list[LayerData]:
    """A cup of coffee: CC0 by Rachel Michetti, courtesy of Pikolo Espresso Bar."""
    from skimage import data

    return [(data.coffee(), {"name": "coffee", "metadata": {MODEL: "photo"}}, "image")]


def nuclei() -> list[LayerData]:
    """Colonic glands, from the Center for Microscopy and Molecular Imaging; no known copyright."""
    from skimage import data

    settings = {"name": "colon tissue", "metadata": {MODEL: "nuclei"}}
    return [(data.immunohistochemistry(), settings, "image")]
