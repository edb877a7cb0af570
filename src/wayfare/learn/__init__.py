"""Estimators that know nothing of travel."""
