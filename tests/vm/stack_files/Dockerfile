FROM testbed-base
RUN --mount=type=bind,source=app.py,target=/source cp /source /app.py
RUN <<END
dd if=/dev/urandom of=/weights bs=1048576 count=4
END
CMD ["python3", "/app.py"]
