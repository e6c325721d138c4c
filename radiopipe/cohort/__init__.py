"""Sheets, manifests, feature tables, labels and splits."""
