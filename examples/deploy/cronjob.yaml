# For where no `sekali serve` runs. It needs the same ConfigMap and Secret as deployment.yaml.
apiVersion: batch/v1
kind: CronJob
metadata:
  name: sekali-reconcile
spec:
  schedule: "* * * * *"
  timeZone: Etc/UTC
  concurrencyPolicy: Forbid
  startingDeadlineSeconds: 60
  jobTemplate:
    spec:
      # The next minute's job goes on from wherever this one stopped.
      backoffLimit: 0
      activeDeadlineSeconds: 300
      template:
        spec:
          restartPolicy: Never
          terminationGracePeriodSeconds: 90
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
              args: [reconcile, --once, --budget, 50s, --json]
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
