"""Predictions to results, and results to one document rendered as HTML or Word."""
