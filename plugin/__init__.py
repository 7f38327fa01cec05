"""The napari plugin: manifest, layers and panels."""
