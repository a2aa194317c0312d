"""The front end for the Agent Client Protocol (ACP). `agent.py` has its methods."""
