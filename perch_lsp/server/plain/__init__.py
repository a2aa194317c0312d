"""Support for editors with no Perch plugin: the chat as a document, and pending hunks as hints."""
