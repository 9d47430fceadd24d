"""Accounts, backup, erasure, status and the queue."""
