"""Classes for regions, by stacked prediction."""
