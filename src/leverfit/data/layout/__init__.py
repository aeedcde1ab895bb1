"""Where a file's table starts, how its lines split, and which of them are data."""
