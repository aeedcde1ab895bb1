"""The explorer and the lessons, with their server and widget."""
