"""Brain masking and lesion detection."""
