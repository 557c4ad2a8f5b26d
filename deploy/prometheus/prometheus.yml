global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files: [alerts.yml]

scrape_configs:
  # The alerts and the dashboard look for jobs whose names start with "databus".
  - job_name: databus
    authorization:
      credentials_file: /run/secrets/metrics-token
    dns_sd_configs:
      - { names: [api, router], type: A, port: 7070 }
