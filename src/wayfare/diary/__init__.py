"""From fixes or reported trips to a diary."""
