"""Tables and data sets of many patients."""
