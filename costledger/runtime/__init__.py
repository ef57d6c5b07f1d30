"""What a running server or worker needs: start-up checks, its processes, logs and counters."""
