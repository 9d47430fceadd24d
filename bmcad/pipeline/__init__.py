"""One exam, from files to results."""
