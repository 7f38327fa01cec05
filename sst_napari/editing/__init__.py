"""Gestures on a segmentation, with undo."""
