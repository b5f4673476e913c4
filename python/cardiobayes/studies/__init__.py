"""Case files, and the studies that users run."""
