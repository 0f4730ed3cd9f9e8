"""What follows a detected change: its impact, its alert, and telling people of it."""
