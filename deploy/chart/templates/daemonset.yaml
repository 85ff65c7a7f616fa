{{- $socket := eq .Values.profile "full" }}
{{- $readOnly := eq .Values.profile "read-only" }}
{{- $devicePlugin := include "gleaner.rewrites" . }}
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: gleaner
  namespace: {{ .Release.Namespace }}
  labels:
    {{- include "gleaner.labels" (list $) | nindent 4 }}
  annotations:
    # Argo CD deletes the last wave first, so the agents clean their Nodes while they still may.
    argocd.argoproj.io/sync-wave: "1"
    gleaner.dev/profile: {{ .Values.profile }}
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: gleaner
  updateStrategy:
    {{- include "gleaner.updateStrategy" . | nindent 4 }}
  template:
    metadata:
      labels:
        {{- include "gleaner.labels" (list $ .Values.podLabels) | nindent 8 }}
      {{- with .Values.podAnnotations }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: gleaner
      {{- with .Values.priorityClassName }}
      priorityClassName: {{ . }}
      {{- end }}
      terminationGracePeriodSeconds: 30
      enableServiceLinks: false
      {{- include "gleaner.placement" . | trim | nindent 6 }}
      containers:
        - name: gleaner
          image: {{ include "gleaner.image" . }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args: [run{{ range .Values.extraArgs }}, {{ quote . }}{{ end }}]
          env:
            - name: NODE_NAME
              valueFrom: {fieldRef: {fieldPath: spec.nodeName}}
            - name: POD_NAME
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
            - name: POD_NAMESPACE
              valueFrom: {fieldRef: {fieldPath: metadata.namespace}}
            # Go would else size its runtime, and its memory, for all of a large node's CPUs.
            - name: GOMAXPROCS
              value: "2"
            # On exit, the agent releases the node if the DaemonSet's annotation names a profile with less access.
            - name: GLEANER_PROFILE
              value: {{ .Values.profile }}
            - name: GLEANER_CONFIG
              value: /etc/gleaner/config/config.yaml
            - name: GLEANER_CGROUPFS
              value: /host/sys/fs/cgroup
            {{- if $devicePlugin }}
            - name: GLEANER_DEVICE_PLUGIN_DIR
              value: /host/device-plugins
            {{- end }}
            {{- if not $socket }}
            - name: GLEANER_RUNTIME_ENDPOINT
              value: none
            {{- end }}
            {{- $influx := .Values.influx.secretName }}
            # InfluxDB is set by an optional Secret, whose keys are all optional too:
            #   kubectl -n {{ .Release.Namespace }} create secret generic {{ $influx }} \
            #     --from-literal=url=http://influxdb.monitoring:8086 --from-file=token
            - name: GLEANER_INFLUX_DIR
              value: /etc/gleaner/influx
            {{- range $key := list "url" "org" "bucket" }}
            {{- with get $.Values.influx $key }}
            - name: GLEANER_INFLUX_{{ upper $key }}
              value: {{ quote . }}
            {{- end }}
            {{- end }}
            {{- with .Values.extraEnv }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          # So that doctor can say why an agent crashes.
          terminationMessagePolicy: FallbackToLogsOnError
          ports:
            - name: http
              containerPort: 9753
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 20
            timeoutSeconds: 10
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 10
            timeoutSeconds: 10
          # Set no CPU limit: a throttled agent would be late just when the node is full.
          resources:
            {{- toYaml .Values.resources | nindent 12 }}
          securityContext:
            {{- if $readOnly }}
            runAsUser: 65534
            runAsGroup: 65534
            runAsNonRoot: true
            {{- else }}
            # Root owns the cgroup files and the runtime's socket, so no capability is needed.
            runAsUser: 0
            # With SELinux, the default type may touch neither of the two.
            seLinuxOptions: {type: spc_t}
            {{- end }}
            privileged: false
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
          volumeMounts:
            - {name: cgroup, mountPath: /host/sys/fs/cgroup{{ if $readOnly }}, readOnly: true, recursiveReadOnly: IfPossible{{ end }}}
            {{- if $socket }}
            # The directory, not the socket: a runtime makes its socket anew when it restarts.
            - {name: run, mountPath: /host{{ .Values.runtimeDir }}, readOnly: true, mountPropagation: HostToContainer}
            {{- end }}
            {{- if $devicePlugin }}
            - {name: device-plugins, mountPath: /host/device-plugins}
            {{- end }}
            - {name: state, mountPath: /run/gleaner}
            # A directory too: the kubelet never updates a file that is mounted by itself.
            - {name: config, mountPath: /etc/gleaner/config, readOnly: true}
            - {name: influx, mountPath: /etc/gleaner/influx, readOnly: true}
            {{- if .Values.promql.tokenSecret.name }}
            - {name: promql, mountPath: /etc/gleaner/promql, readOnly: true}
            {{- end }}
            {{- with .Values.extraVolumeMounts }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
      volumes:
        - name: cgroup
          hostPath: {path: /sys/fs/cgroup, type: Directory}
        {{- if $socket }}
        - name: run
          hostPath: {path: {{ .Values.runtimeDir }}, type: Directory}
        {{- end }}
        {{- if $devicePlugin }}
        # The kubelet has it here whatever its own folder is.
        - name: device-plugins
          hostPath: {path: /var/lib/kubelet/device-plugins, type: DirectoryOrCreate}
        {{- end }}
        - name: state
          {{- if $readOnly }}
          emptyDir: {}
          {{- else }}
          hostPath: {path: /run/gleaner, type: DirectoryOrCreate}
          {{- end }}
        # Optional, so that the agent starts without it, from the last good config.
        - name: config
          configMap: {name: gleaner, optional: true}
        - name: influx
          secret: {secretName: {{ $influx }}, optional: true}
        {{- with .Values.promql.tokenSecret }}
        {{- if .name }}
        # Optional, so that a missing token costs the query and not the agent.
        - name: promql
          secret: {secretName: {{ quote .name }}, optional: true, items: [{key: {{ quote .key }}, path: token}]}
        {{- end }}
        {{- end }}
        {{- with .Values.extraVolumes }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
