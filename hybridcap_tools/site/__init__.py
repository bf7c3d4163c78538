"""Building and serving the book, and its slides."""

PRIVATE = "private"  # a workspace's folder for what must not be published
