"""Thin commands over the engine."""
