"""Speech that is sent as it is spoken: what each server expects, the clips, and their transcripts."""
