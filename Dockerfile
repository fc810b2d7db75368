FROM python:3.13-slim-trixie AS build
RUN pip install --no-cache-dir uv
ENV UV_PROJECT_ENVIRONMENT=/opt/runsconsole UV_COMPILE_BYTECODE=1 UV_PYTHON_DOWNLOADS=never
WORKDIR /source
COPY . .
RUN uv sync --frozen --no-dev --no-editable --extra agents --extra apprise --extra oidc --extra otel
# What your own workflows import.
RUN if [ -f workflows/requirements.txt ]; then \
        uv pip install --python /opt/runsconsole -r workflows/requirements.txt; \
    fi

FROM python:3.13-slim-trixie
# For backup and restore. Its version is that of the server in docker-compose.yml.
RUN apt-get update \
    && apt-get install -y --no-install-recommends postgresql-client-17 \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --create-home runsconsole \
    && install -d -o runsconsole -m 700 /data /backups
COPY --from=build /opt/runsconsole /opt/runsconsole
ENV PATH=/opt/runsconsole/bin:$PATH PYTHONUNBUFFERED=1 RUNSCONSOLE_PRODUCTION=1 RUNSCONSOLE_HOME=/data
USER 10001
WORKDIR /workflows
EXPOSE 8000
CMD ["runsconsole", "web", "--host", "0.0.0.0", "--port", "8000"]
