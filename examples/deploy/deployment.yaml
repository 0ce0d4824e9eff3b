# It needs a ConfigMap and a Secret, both named sekali: see docs/deploying.md.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: sekali
spec:
  replicas: 2
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels: {app: sekali}
  template:
    metadata:
      labels: {app: sekali}
    spec:
      # Long enough to prepare, call, look up and record.
      terminationGracePeriodSeconds: 180
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      volumes:
        - name: config
          configMap: {name: sekali}
      containers:
        - name: sekali
          image: sekali:local # Your own build of the Dockerfile.
          args: [serve]
          env:
            - {name: SEKALI_LISTEN, value: "0.0.0.0:8080"}
            - {name: ADMIN_LISTEN, value: "0.0.0.0:8081"}
          envFrom:
            - secretRef: {name: sekali}
          volumeMounts:
            - {name: config, mountPath: /etc/sekali, readOnly: true}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          resources:
            requests: {cpu: 100m, memory: 128Mi}
            limits: {memory: 512Mi}
          ports:
            - {name: http, containerPort: 8080}
            - {name: admin, containerPort: 8081} # Not in the Service: see docs/deploying.md.
          # There is no liveness probe: /healthz fails with the database, which a restart cannot mend.
          readinessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 5
            timeoutSeconds: 6
          lifecycle:
            # The Service goes on sending requests for a moment after a pod starts to stop.
            preStop:
              sleep: {seconds: 5}
---
apiVersion: v1
kind: Service
metadata:
  name: sekali
spec:
  selector: {app: sekali}
  ports:
    - {name: http, port: 8080, targetPort: http}
