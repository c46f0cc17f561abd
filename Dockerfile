# Both images must have the same C library. The second also needs a shell, for the one RUN.
ARG BUILD_IMAGE=rust:1.95-bookworm
ARG RUNTIME_IMAGE=debian:bookworm-slim

FROM ${BUILD_IMAGE} AS build
WORKDIR /plantail
COPY . .
RUN cargo build --profile dist --locked --bin plantail

FROM ${RUNTIME_IMAGE}
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/ca-certificates.crt
COPY --from=build /plantail/target/dist/plantail /usr/local/bin/plantail
RUN install -d -o 10001 -g 10001 -m 0700 /data
# A number, so that Kubernetes can tell that it is not root.
USER 10001:10001
ENV PLANTAIL_LISTEN=0.0.0.0:8787 PLANTAIL_DATA_DIR=/data PLANTAIL_LOG_FORMAT=json
VOLUME /data
EXPOSE 8787
HEALTHCHECK --interval=10s --timeout=5s --start-period=15s CMD ["plantail", "check", "--ready"]
ENTRYPOINT ["plantail"]
CMD ["serve"]
