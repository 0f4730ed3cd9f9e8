"""The benchmarks: `python -m benchmarks`. docs/performance.md has the method."""
