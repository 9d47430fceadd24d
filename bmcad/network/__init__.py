"""Receive, send and query."""
