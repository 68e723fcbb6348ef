# Not run by us. From the repository's root: docker build -f deploy/Dockerfile -t evalbook .
FROM python:3.15-slim AS build
COPY . /source
RUN python -m venv /opt/evalbook && /opt/evalbook/bin/pip install --no-cache-dir /source

FROM python:3.15-slim
RUN apt-get update && apt-get install -y --no-install-recommends redis-server && rm -rf /var/lib/apt/lists/* \
    && useradd --create-home evalbook && install -d -o evalbook -m 0700 /data
COPY --from=build /opt/evalbook /opt/evalbook
USER evalbook
ENV PATH=/opt/evalbook/bin:$PATH EVALBOOK_DATA_DIR=/data
VOLUME /data
EXPOSE 8000
ENTRYPOINT ["evalbook"]
CMD ["serve", "--host", "0.0.0.0"]
