"""Where groups differ."""
