"""Sends requests in each wire format. Importing one is slow, so only the one in use is loaded."""
