"""The verbs that check sources and handle alerts."""
