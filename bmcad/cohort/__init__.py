"""Tables, plots and data sets of many patients."""
