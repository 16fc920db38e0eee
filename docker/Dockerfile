# Redan in a container. It serves as the gateway (see compose.yaml), and as the victims' image on
# hosts other than Linux. From the repository's root:
#   docker build -f docker/Dockerfile -t redan .
ARG RUST_IMAGE=rust:1.95-bookworm
ARG BASE_IMAGE=debian:bookworm-slim

FROM $RUST_IMAGE AS build
WORKDIR /src
COPY . .
RUN cargo build --release --locked

FROM $BASE_IMAGE
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /src/target/release/redan /usr/local/bin/redan
RUN install -d -o 65534 -g 65534 -m 700 /var/lib/redan
ENV REDAN_HOME=/var/lib/redan
USER 65534:65534
ENTRYPOINT ["redan"]
