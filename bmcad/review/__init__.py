"""A reader's decisions and sign-off."""
