"""Everything that imports pydantic-ai or an SDK. `pool` loads it, in a worker thread."""
