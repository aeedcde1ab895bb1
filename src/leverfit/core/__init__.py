"""Batches become one mergeable summary, and the summary becomes a fit."""
