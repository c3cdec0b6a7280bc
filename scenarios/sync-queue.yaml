# A clinic's outbox under a power cut. Records wait on the device while the link is down, and then the power goes.
# Each acknowledged record must reach the cloud once. To see that fail, set BUG=no-fsync or BUG=no-dedupe.
profile: 2G rural
services:
  outbox:
    image: testbed-base
    command: python3 /app/outbox.py device
    environment: {BUG: "${BUG:-}"}
    volumes: [./sync-queue:/app:ro, queue:/data]
  cloud-store:
    image: testbed-base
    command: python3 /app/outbox.py cloud
    environment: {BUG: "${BUG:-}"}
    volumes: [./sync-queue:/app:ro]
    site: cloud
load:
  url: http://outbox:8000/records
  json: ["{{ id }}"]
  rate: 3/s
  deadline: 2s
  verify: {url: "http://cloud-store:8000/records", ids: $.ids, within: 20s}
duration: 30s
reference: false
timeline:
  - {name: no signal, at: 8s, for: 14s, fault: outage}
  - {name: power cut, at: 12s, for: 5s, fault: power_cut, site: device}
expect:
  - lost_writes == 0
  - duplicate_writes == 0
  - sync_time <= 15s
