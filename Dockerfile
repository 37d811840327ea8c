# The askonce service with its models, so that it downloads nothing and needs no home folder.
#   docker build -t askonce .
#   docker run -p 8000:8000 -e ASKONCE_DATABASE_URL -e OPENAI_API_KEY \
#     -e ASKONCE_OPENAI_URL=https://api.openai.com/v1 askonce
FROM python:3.13-slim AS build

RUN python -m venv /opt/askonce
COPY . /source
RUN /opt/askonce/bin/pip install --no-cache-dir "/source[serve,models]"
RUN /opt/askonce/bin/askonce models download /opt/models

# The source and the downloaded originals of the models stay behind in the first stage.
FROM python:3.13-slim

RUN useradd --uid 10001 --no-create-home --shell /usr/sbin/nologin askonce
COPY --from=build /opt/models /opt/models
COPY --from=build /opt/askonce /opt/askonce
ENV PATH=/opt/askonce/bin:$PATH ASKONCE_MODELS=/opt/models

# A number, so that Kubernetes can tell that the user is not root.
USER 10001
EXPOSE 8000
ENTRYPOINT ["askonce"]
CMD ["serve", "--host", "0.0.0.0"]
