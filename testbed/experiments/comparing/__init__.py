"""Judges saved runs against each other. It plays nothing, and works on any OS."""
