"""Builds the code actions and code lenses that Perch offers."""
