"""The HTTP server: two translation protocols and a web page."""
