# From the repository's root: docker build -f examples/deploy/Dockerfile -t sekali:local .
FROM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN CGO_ENABLED=0 go build -trimpath -tags timetzdata -o /out/sekali ./cmd/sekali

FROM scratch
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /out/sekali /sekali
USER 65532:65532
# Mount sekali.yaml here.
WORKDIR /etc/sekali
EXPOSE 8080 8081
# With no shell in between, SIGTERM reaches sekali. Stop it with: docker stop -t 180
ENTRYPOINT ["/sekali"]
CMD ["serve"]
