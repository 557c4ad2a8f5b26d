apiVersion: 1
providers:
  - name: databus
    type: file
    options: { path: /etc/databus/dashboards }
