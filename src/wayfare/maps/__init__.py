"""Zones, flows and class breaks."""
