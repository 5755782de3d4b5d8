"""Local storage: places pods where their volumes fit. See docs/local-storage.md."""
