"""Plain data types and interfaces that every other package shares."""
