"""The handlers of requests. Each turns params into calls on the `Session`."""
