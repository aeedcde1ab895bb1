"""The lessons' pages, and the figures on them."""
