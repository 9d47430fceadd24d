"""What people can do, for commands and console alike. Nothing here imports torch."""
