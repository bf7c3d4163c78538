"""What an instructor or the build runs. Nothing in `hybridcap_utils` imports it."""
