"""What is recorded about self-hosting: settled requests, GPU intervals, and their settings."""
