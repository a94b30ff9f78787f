global:
  scrape_interval: 5s
  evaluation_interval: 5s

rule_files:
  - inspectd.rules.yml

scrape_configs:
  - job_name: inspectd
    static_configs:
      - targets: ["127.0.0.1:9477"]
