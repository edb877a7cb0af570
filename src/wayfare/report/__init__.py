"""Every plot, and the HTML page."""
