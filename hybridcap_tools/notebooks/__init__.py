"""Finding, running and stripping the book's notebooks."""
