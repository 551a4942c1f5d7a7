# A worker's image: Continuum, Temporal's packages, and one folder of jobs. From the root of a clone:
#
#   docker build -f infra/Dockerfile --build-arg PROJECT=jobs/flights -t continuum-jobs .
#
# DuckDB's and Temporal's binaries need glibc, so the base can't be Alpine.
FROM node:22-bookworm AS build
WORKDIR /source
COPY . .
RUN npm ci --ignore-scripts && npm pack --pack-destination /tmp
WORKDIR /app
RUN echo '{ "private": true, "type": "module" }' > package.json \
  && npm install --ignore-scripts /tmp/continuum-pipeline-*.tgz \
    @temporalio/activity@1.28 @temporalio/client@1.28 @temporalio/worker@1.28 @temporalio/workflow@1.28

FROM node:22-bookworm-slim
ARG PROJECT=jobs/flights
# Temporal's worker checks TLS against the system's certificates, which the slim image lacks.
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /app /app
COPY ${PROJECT} /app/project
WORKDIR /app/project
RUN install -d -o node -g node .continuum
USER 1000:1000
ENV NODE_ENV=production PATH=/app/node_modules/.bin:$PATH
ENTRYPOINT ["continuum"]
CMD ["worker"]
