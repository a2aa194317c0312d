"""Everything that imports pydantic-ai or an SDK. `pool` imports it, in a worker thread."""
