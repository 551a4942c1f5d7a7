# docs/fleet.md says how to fill this in, and which secret it needs.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - workers.yaml
  - service.yaml
images:
  - name: continuum-jobs
    newTag: "1"
configMapGenerator:
  - name: continuum
    literals:
      - KAFKA_BROKERS=kafka:9092
      - S3_BUCKET=events
      - AWS_REGION=us-east-1
      - TEMPORAL_ADDRESS=temporal-frontend:7233
