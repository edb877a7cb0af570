"""Questions asked of a diary."""
