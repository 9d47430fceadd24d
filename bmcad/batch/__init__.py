"""A run on files, with no node. It keeps a tracker beside its results, and so can be stopped and taken up again."""
