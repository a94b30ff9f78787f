apiVersion: 1
providers:
  - name: inspectd
    type: file
    options:
      path: /etc/grafana/inspectd.json
