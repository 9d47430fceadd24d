"""An exam's way from files to a report, a module to each step. `examine` runs those that need one exam alone."""
