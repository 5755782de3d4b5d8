"""The library that every Moorage service is built on."""
