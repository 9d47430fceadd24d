"""Every query, the migrations and the stored files."""
