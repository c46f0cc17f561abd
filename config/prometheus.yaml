# Scrapes each replica itself, not through the balancer. Beside this file:
#   plantail keys add prometheus --metrics-only > plantail.key
scrape_configs:
  - job_name: plantail
    authorization:
      credentials_file: plantail.key
    static_configs:
      - targets: ["127.0.0.1:8787", "127.0.0.1:8788"]
