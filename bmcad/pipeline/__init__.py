"""The steps from a study's files to its report, a module to each. `examine` runs those that need one exam alone."""
