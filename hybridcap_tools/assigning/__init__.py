"""Handing work out: students' notebooks, their materials, and the keys."""
