"""The terminal front end: `perch-lsp run` and `perch-lsp chat`."""
