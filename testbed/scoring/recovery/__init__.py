"""Recovery is a return to how a system behaved before its first fault, and staying there."""
