"""Noticing that a source changed, saying what that breaks, and offering the fix."""
