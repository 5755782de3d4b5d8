"""The read-only web page and its API."""
