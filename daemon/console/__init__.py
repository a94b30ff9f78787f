"""The operator's web console: its process, its API, the reviews, and their export."""
