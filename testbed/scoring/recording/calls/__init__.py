"""The calls between services, and the requests that caused them."""
