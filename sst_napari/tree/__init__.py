"""The probabilistic tree: reconcile, sample, swap. Arrays in, arrays out."""
