"""Lets `python -m hybridcap_tools` stand in for the `hybridcap` command."""

from hybridcap_tools.cli import main

main()
