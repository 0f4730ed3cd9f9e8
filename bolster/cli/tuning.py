"""The verb that chooses what to materialize."""
