"""bolster import and bolster export."""
