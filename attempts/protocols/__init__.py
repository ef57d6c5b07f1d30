"""What providers' requests and replies mean: bytes in, values out."""
