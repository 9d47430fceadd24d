"""A patient's timeline and every category, derived from the stored facts."""
