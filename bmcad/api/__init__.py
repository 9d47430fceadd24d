"""bmcad from Python. The commands that work on files call the same functions."""
