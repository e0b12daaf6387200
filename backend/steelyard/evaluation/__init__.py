"""Measures trust and detection against labelled data."""
