apiVersion: v1
kind: Service
metadata:
  name: influxdb
spec:
  selector: {app.kubernetes.io/name: influxdb}
  ports: [{name: http, port: 8086, targetPort: http}]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: influxdb
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: influxdb}
  ingress:
    - ports: [{port: http}]
      from:
        - podSelector:
            matchLabels: {app.kubernetes.io/name: grafana}
        - namespaceSelector:
            matchLabels: {kubernetes.io/metadata.name: gleaner}
          podSelector:
            matchLabels: {app.kubernetes.io/name: gleaner}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: influxdb
spec:
  serviceName: influxdb
  selector:
    matchLabels: {app.kubernetes.io/name: influxdb}
  template:
    metadata:
      labels: {app.kubernetes.io/name: influxdb, hyperpilot.io/wclass: HP}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false # InfluxDB takes every INFLUXDB_* variable for a setting.
      securityContext: {runAsNonRoot: true, runAsUser: 1500, runAsGroup: 1500, fsGroup: 1500, seccompProfile: {type: RuntimeDefault}}
      containers:
        - name: influxdb
          image: influxdb:1.8.10
          command: [influxd]
          env:
            - {name: INFLUXDB_REPORTING_DISABLED, value: "true"}
            - {name: INFLUXDB_HTTP_LOG_ENABLED, value: "false"}
            # Each lasting BE pod is a new series, and this index is not held in memory.
            - {name: INFLUXDB_DATA_INDEX_VERSION, value: tsi1}
          ports: [{name: http, containerPort: 8086}]
          lifecycle:
            postStart:
              exec:
                command:
                  - sh
                  - -c
                  - until influx -execute 'SHOW DATABASES'; do sleep 1; done; influx -execute 'CREATE DATABASE gleaner WITH DURATION 7d' || true
          readinessProbe:
            httpGet: {path: /ping, port: http}
          resources:
            requests: {cpu: 100m, memory: 512Mi}
            limits: {memory: 2Gi}
          securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
          volumeMounts: [{name: data, mountPath: /var/lib/influxdb}]
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 10Gi}
