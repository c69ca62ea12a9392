"""Scores of one question. Each formula stands in its function's docstring."""
