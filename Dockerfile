# The askonce command with no extras, which is all that migrations need.
FROM python:3.13-slim

COPY . /source
RUN pip install --no-cache-dir /source

USER nobody
CMD ["askonce", "--help"]
