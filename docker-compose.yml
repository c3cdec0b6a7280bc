# The sample RAG system on its own; see docs/samples.md.
# Build its image first: .venv/bin/python images/build.py rag
services:
  app:
    image: testbed-rag
    command: [python3, -m, clinic_rag.device]
    environment:
      VARIANT: ${VARIANT:-resilient}
      READER_URL: http://reader:8000
    ports:
      - "127.0.0.1:${APP_PORT:-8000}:8000"
    depends_on:
      reader:
        condition: service_healthy
    healthcheck: &healthcheck
      test:
        - CMD
        - python3
        - -c
        - from urllib.request import urlopen; urlopen("http://127.0.0.1:8000/health", timeout=5)
      interval: 5s
      timeout: 10s
      retries: 6

  reader:
    image: testbed-rag
    command: [python3, -m, clinic_rag.reader]
    healthcheck: *healthcheck
