"""A provider on loopback that speaks all three protocols and bills nobody."""
