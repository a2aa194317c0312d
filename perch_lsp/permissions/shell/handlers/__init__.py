"""Rates the programs whose arguments the TOML tables can't describe, such as `find` and `sed`."""
