# A team's own Compose file, unchanged: the scenario only says which service is in the cloud.
# The resilient variant passes. To see the naive one fail: VARIANT=naive testbed run scenarios/compose.yaml
application: chat
profile: 3G, 2 GB ARM
compose: ../docker-compose.yml
services:
  app: {arm_image: "testbed-rag:arm64"}
  reader: {site: cloud}
load:
  url: http://app:8000/ask
  json: {question: "{{ input }}"}
  dataset: ../images/rag/questions.jsonl
  rate: 2/s
  deadline: 5s
  answer: $.answer
  fallback: {json: $.degraded}
duration: 40s
reference: {duration: 15s}
timeline:
  - {name: blackout, at: 10s, for: 15s, fault: outage, link: uplink}
expect:
  - success_rate >= 60% during blackout
  - recovery_time <= 10s
