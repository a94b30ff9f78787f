"""The state folder: the journal, the evidence, and the disk space that they share."""
