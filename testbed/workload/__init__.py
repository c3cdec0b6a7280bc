"""What a load sends, and when: schedules, datasets, perturbations and request templates."""
