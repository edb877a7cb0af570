"""The main job, and running it on a cluster."""
