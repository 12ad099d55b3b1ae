"""Data services. Each module opens one kind as a `Source`, for a `Request`."""
