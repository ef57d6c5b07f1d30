"""Takes list prices from genai-prices' catalogue into the database."""
