# From the checkout's root:
#   docker build -f docs/examples/deploy/Dockerfile -t sluice .
#   docker run -p 127.0.0.1:8000:8000 -v "$PWD/models:/mnt/models:ro" sluice

FROM debian:12 AS build
COPY . /src
WORKDIR /src
RUN rm -rf build && ./dev package

FROM debian:12-slim
COPY --from=build /src/build/sluice_*.deb /tmp/
RUN apt-get update \
 && apt-get install -y --no-install-recommends /tmp/sluice_*.deb \
 && rm -rf /tmp/*.deb /var/lib/apt/lists/*
USER 65534
EXPOSE 8000 9000
ENTRYPOINT ["sluice", "serve"]
CMD ["/mnt/models", "--host=0.0.0.0", "--grpc-port=9000"]
