"""The one door that every call passes, whichever agent or script it comes from."""
