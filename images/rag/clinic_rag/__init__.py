"""A sample RAG system: retrieval on a small device, and a reader with a real model in the cloud."""
