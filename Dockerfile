# One node, which needs no settings. deploy/compose.yaml makes a cluster of three.
#
#   docker build -t klamm .
#   docker run -p 127.0.0.1:9092:9092 -v klamm:/var/lib/klamm klamm

FROM rust:1.95-slim-bookworm AS build
WORKDIR /src
COPY . .
RUN CARGO_PROFILE_RELEASE_STRIP=symbols cargo build --release --locked --package klamm-cli

FROM debian:bookworm-slim
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --user-group --home-dir /var/lib/klamm klamm \
    && install -d -m 700 -o klamm -g klamm /var/lib/klamm
COPY --from=build /src/target/release/klamm /usr/local/bin/
COPY LICENSE /usr/share/doc/klamm/

# By number, so that Kubernetes can tell that it is not root.
USER 10001:10001
VOLUME /var/lib/klamm
ENV KAFKA_LOG_DIRS=/var/lib/klamm \
    KAFKA_LISTENERS=PLAINTEXT://:9092 \
    KAFKA_ADVERTISED_LISTENERS=PLAINTEXT://127.0.0.1:9092 \
    KAFKA_HTTP_LISTENER=:9404
EXPOSE 9092 9404

# Bash asks for /readyz itself, which spares the image an HTTP client.
HEALTHCHECK --interval=5s --timeout=5s --start-period=1m CMD ["bash", "-c", \
    "exec 3<>/dev/tcp/127.0.0.1/9404 && printf 'GET /readyz HTTP/1.0\\r\\n\\r\\n' >&3 && read -r _ status _ <&3 && [[ $status == 200 ]]"]
ENTRYPOINT ["klamm"]
CMD ["serve"]
