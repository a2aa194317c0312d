"""Stored chats: searching, renaming, forking, exporting and deleting them."""
