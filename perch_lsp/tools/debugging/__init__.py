"""Lets the model look into, and drive, the program that is paused in the editor's debugger."""
