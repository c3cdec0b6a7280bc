"""Small systems drawn from a seed, whose own logs say what each gate's verdict ought to be."""
