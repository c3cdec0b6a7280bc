# images/build.py assembles the context: wheels for the target architecture, the models and the package.
# Nothing is run here, so the arm64 image builds with no network and no emulation.
ARG BASE=testbed-base:latest
FROM ${BASE}
COPY wheels /opt/wheels
COPY model /opt/model
COPY app /app
ENV PYTHONPATH=/app:/opt/wheels PYTHONUNBUFFERED=1 MODEL_DIR=/opt/model READER_URL=http://reader:8000 \
    OPENBLAS_NUM_THREADS=1
WORKDIR /app
EXPOSE 8000
CMD ["python3", "-m", "clinic_rag.device"]
