apiVersion: 1
providers:
  - name: gleaner
    type: file
    options: {path: /etc/dashboards}
