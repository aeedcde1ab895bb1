"""Results as text, HTML, plots and the report."""
