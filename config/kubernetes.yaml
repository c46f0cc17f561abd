# Two replicas on your PostgreSQL. Build the image from the Dockerfile, and make the Secret `plantail` with
# PLANTAIL_STORE, PLANTAIL_ADMIN_TOKEN and UPSTREAM_KEY. They start once `plantail keys add` has made a key in that store.
apiVersion: v1
kind: ConfigMap
metadata:
  name: plantail
data:
  plantail.toml: |
    limits.drain_time = "10s"

    [[upstreams]]
    url = "https://api.openai.com/v1"
    key_env = "UPSTREAM_KEY"
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: plantail
spec:
  replicas: 2
  strategy:
    rollingUpdate: { maxUnavailable: 0 }
  selector:
    matchLabels: { app: plantail }
  template:
    metadata:
      labels: { app: plantail }
    spec:
      # More than limits.drain_time and limits.shutdown_time together.
      terminationGracePeriodSeconds: 660
      # The Service's own variables would begin with PLANTAIL_ too.
      enableServiceLinks: false
      containers:
        - name: plantail
          image: plantail:latest
          env:
            - { name: PLANTAIL_CONFIG, value: /etc/plantail/plantail.toml }
          envFrom:
            - secretRef: { name: plantail }
          ports:
            - { name: http, containerPort: 8787 }
          readinessProbe:
            httpGet: { path: /readyz, port: http }
            periodSeconds: 5
            timeoutSeconds: 5
          livenessProbe:
            httpGet: { path: /healthz, port: http }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            runAsNonRoot: true
            runAsUser: 10001
          volumeMounts:
            - { name: config, mountPath: /etc/plantail }
            - { name: data, mountPath: /data }
      volumes:
        - { name: config, configMap: { name: plantail } }
        - { name: data, emptyDir: {} }
---
apiVersion: v1
kind: Service
metadata:
  name: plantail
spec:
  selector: { app: plantail }
  ports:
    - { name: http, port: 8787, targetPort: http }
