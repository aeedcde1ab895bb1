"""The explorer: its state, and that state as plots, tables and words."""
