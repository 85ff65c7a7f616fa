# The agent's image. It needs BuildKit:
#   docker buildx build --platform linux/amd64,linux/arm64 --build-arg VERSION=v1.2.3 -t gleaner:v1.2.3 .

# BUILD_IMAGE holds Go, a shell and CA certificates. BASE_IMAGE needs to hold nothing.
ARG BUILD_IMAGE=golang:1.26
ARG BASE_IMAGE=scratch

# Go cross-compiles, so this stage runs natively for every target.
FROM --platform=$BUILDPLATFORM ${BUILD_IMAGE} AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETARCH
ARG VERSION=dev
RUN CGO_ENABLED=0 GOOS=linux GOARCH=${TARGETARCH} \
    go build -trimpath -tags grpcnotrace -ldflags "-s -w -X main.version=${VERSION}" -o /gleaner ./cmd/agent

FROM ${BASE_IMAGE}
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /gleaner /gleaner
ENV PATH=/:$PATH
ENTRYPOINT ["/gleaner"]
CMD ["run"]
