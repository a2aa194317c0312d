"""The Telegram front end. `access.py` decides who is a trainer, a guest or a stranger."""

# It is here so that the command line can show it without importing the gateway's modules.
DEFAULT_GUEST_LIMIT = 500
