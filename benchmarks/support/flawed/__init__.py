"""Three systems with four flaws each, for `benchmarks/flaws.py`. Whoever tunes the search should not read on.

`FLAW` in a service's environment plants one. Without it, the system is the mended twin of its four.
"""
