"""Computes differences between texts, by line and by word."""
