"""Orbitcnn as published: recognise the rail, locate its edges, and classify it. See docs/orbitcnn.md."""
