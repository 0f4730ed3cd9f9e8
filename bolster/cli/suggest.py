"""bolster suggest."""
