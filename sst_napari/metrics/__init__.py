"""Scores of trees and segmentations against ground truths."""
