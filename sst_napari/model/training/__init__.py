"""Fitting a model to several ground truths per image."""
