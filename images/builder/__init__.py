"""Builds the base image and the sample systems' images; `images/build.py` is its command line."""
