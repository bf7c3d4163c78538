"""Building and serving the book, and its slides."""
