# The speech and vision samples. images/build.py assembles the context, and nothing is run here.
ARG BASE=testbed-base:latest
FROM ${BASE}
COPY wheels /opt/wheels
COPY model /opt/model
COPY app /app
ENV PYTHONPATH=/app:/opt/wheels PYTHONUNBUFFERED=1 MODEL_DIR=/opt/model OPENBLAS_NUM_THREADS=1
WORKDIR /app
EXPOSE 8000
