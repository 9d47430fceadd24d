"""Radiotherapy as plain facts, and what a plan treats."""
