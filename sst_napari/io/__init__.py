"""Images and labels, in and out."""
