"""Errors, schemas, geodesy, kernels and threads, safe storage, the privacy rule."""
