"""Choropleths and flow maps. A map is laid out once, as a Sheet, and then drawn as a picture or as a web page."""
