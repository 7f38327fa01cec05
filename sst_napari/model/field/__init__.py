"""The network for fields of objects: a small U-Net, its training, and its maps made into a tree."""
