"""Accuracy, detection and speed beside the peers. `python -m benchmarks` rewrites docs/benchmarks.md."""
