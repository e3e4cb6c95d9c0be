"""The neural models, and their export."""
