"""Result formats: from the engine's Arrow batches to bytes, and back to tables and terms."""
