"""Speed and memory, measured. `make bench` and `make bench-scale` run these; pytest does not."""
