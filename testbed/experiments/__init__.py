"""What takes several runs: comparing, repeats and sweeps."""
