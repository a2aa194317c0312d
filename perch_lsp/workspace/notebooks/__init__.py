"""Presents a Jupyter notebook as a text of cells, so that it is edited like any other file."""
