"""Which outlines are one lesion, and what each exam then shows. It knows no database."""
