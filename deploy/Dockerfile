# From the repository's root: docker build -f deploy/Dockerfile -t databus .
FROM rust:1.100-bookworm AS build
WORKDIR /src
COPY . .
RUN --mount=type=cache,target=/usr/local/cargo/registry \
    --mount=type=cache,target=/src/target \
    CARGO_PROFILE_RELEASE_STRIP=symbols cargo build --release --locked --bin databus \
    && mkdir -p /out/usr/local/bin /out/usr/lib /state \
    && cp target/release/databus /out/usr/local/bin/ \
    && cp -L /usr/lib/*-linux-gnu/libz.so.1 /out/usr/lib/

# The C library and the public certificate authorities, with no shell.
FROM gcr.io/distroless/cc-debian12:nonroot
COPY --from=build /out /
COPY --from=build --chown=65532:65532 /state /var/lib/databus
USER 65532:65532
WORKDIR /var/lib/databus
ENV DATABUS_LISTEN=0.0.0.0:7070 DATABUS_LOG_JSON=true XDG_CACHE_HOME=/var/lib/databus/cache
EXPOSE 7070
ENTRYPOINT ["/usr/local/bin/databus"]
CMD ["serve"]
