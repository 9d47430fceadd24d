"""Data sets, lesion simulation, training and scoring."""
