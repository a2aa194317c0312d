"""The parts of a chat's stored state. Each class is the only one that changes its part."""
