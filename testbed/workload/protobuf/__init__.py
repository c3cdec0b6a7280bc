"""gRPC's messages: a method's types, and JSON to and from them. Importing it needs the extra."""
