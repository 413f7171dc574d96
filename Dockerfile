FROM rust:1.95-slim-trixie AS build
WORKDIR /source
COPY . .
RUN cargo build --release --locked --bin quarterdeck

FROM debian:trixie-slim
COPY --from=build /source/target/release/quarterdeck /usr/local/bin/quarterdeck
USER 65532:65532
EXPOSE 9477
ENTRYPOINT ["quarterdeck"]
CMD ["controller", "--listen=:9477"]
