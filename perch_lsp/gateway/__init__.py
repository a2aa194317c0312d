"""The Telegram front end. `access.py` decides who is a trainer, a guest or a stranger."""
