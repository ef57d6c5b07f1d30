"""What the API reference adds to the routes' shapes: roles, examples and the gateway."""
