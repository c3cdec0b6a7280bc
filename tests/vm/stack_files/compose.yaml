x-hoarder: &hoarder
  image: testbed-base
  command: python3 /hoarder.py
  volumes: ["./hoarder.py:/hoarder.py:ro,z"]
  expose: [8000]

services:
  app:
    build: .
    volumes: ["records:/data"]
    restart: unless-stopped
    depends_on: [api]
    healthcheck:
      test: [CMD, grep, -q, ":1F40 ", /proc/net/tcp]
  index: *hoarder
  api: *hoarder

volumes:
  records:
