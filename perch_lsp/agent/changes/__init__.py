"""Applies changes to files, records them in the journal, and rewinds them."""
