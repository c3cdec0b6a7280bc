FROM testbed-base
COPY counter.py /app/
CMD ["python3", "/app/counter.py"]
