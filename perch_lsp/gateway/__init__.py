"""The Telegram front end. `access.py` decides who is a trainer, a guest or a stranger."""

DEFAULT_GUEST_LIMIT = (
    500  # here, so that the command line can show it without the gateway's imports
)
