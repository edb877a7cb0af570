"""The HTML report. Each module turns one subject into blocks, which the templates in assets/ draw."""
