"""The daemon's sockets: events, replay, metrics, control, and systemd's."""
