"""A thin HTTP/1.1 client on gevent. The stock ones pool, and resend without saying so."""
