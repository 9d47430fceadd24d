"""Web pages: parse, call, show."""
