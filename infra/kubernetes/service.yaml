apiVersion: v1
kind: Service
metadata:
  name: continuum
spec:
  selector: { app.kubernetes.io/name: continuum }
  ports:
    - { name: http, port: 4100, targetPort: http }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: continuum
spec:
  maxUnavailable: 1
  selector:
    matchLabels: { app.kubernetes.io/name: continuum }
