"""Geometry, resampling, registration and measurement."""
