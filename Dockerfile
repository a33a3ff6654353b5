# Debian 13, for its librdkafka: that of Debian 12 cannot log in to Kafka 4 with SCRAM.
FROM debian:13-slim AS build
WORKDIR /src
COPY . .
# Warnings are errors, and a newer compiler has new ones.
RUN CFLAGS=-w CXXFLAGS=-w scripts/setup && packaging/deb

FROM debian:13-slim
# The package's settings go, because they hold a user key, which an image must not.
RUN --mount=from=build,source=/src/build,target=/build \
    useradd --uid 10001 --user-group --home-dir /var/lib/crashmill --shell /usr/sbin/nologin crashmill \
    && apt-get update \
    && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends /build/crashmill_*.deb \
    && chmod 755 /var/lib/crashmill \
    && rm -rf /var/lib/apt/lists/* /etc/crashmill/crashmill.env
# A number, so that Kubernetes can tell that it is not root.
USER 10001:10001
WORKDIR /var/lib/crashmill
EXPOSE 8080 8090 9400
ENTRYPOINT ["crashmill"]
CMD ["--help"]
