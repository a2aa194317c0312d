"""What front ends use: `App` for the process, and a `Session` for each workspace."""
