"""Findings and notes. Each keeps the text that it was made on, from which its place follows."""
