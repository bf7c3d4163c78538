"""Running students' work against a key."""
