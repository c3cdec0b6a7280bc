"""Single requests, opened up: what each sent, the calls that this led to, and where its time went."""
