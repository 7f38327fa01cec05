"""From an image to a tree: backbones, superpixels, networks and shipped weights."""
