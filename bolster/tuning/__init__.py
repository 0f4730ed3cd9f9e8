"""Learning which intermediate results are worth keeping."""
