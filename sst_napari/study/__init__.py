"""Images, labels and studies on disk."""
