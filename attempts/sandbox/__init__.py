"""A provider on loopback that speaks every protocol and bills nobody."""
