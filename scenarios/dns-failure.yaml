# The link is up, but the clinic's DNS fails: first with errors, then with silence. Many clients' timeouts
# do not cover a lookup. The sample's resilient variant passes; VARIANT=naive fails.
application: chat
profile: 3G
services:
  app:
    image: testbed-rag
    command: python3 -m clinic_rag.device
    environment: {VARIANT: "${VARIANT:-resilient}", READER_URL: "http://reader:8000"}
  reader: {image: testbed-rag, command: python3 -m clinic_rag.reader, site: cloud}
load:
  url: http://app:8000/ask
  json: {question: "{{ input }}"}
  dataset: ../images/rag/questions.jsonl
  rate: 2/s
  deadline: 4s
  answer: $.answer
  fallback: {json: $.degraded}
duration: 45s
reference: {duration: 10s}
timeline:
  - {name: servfail, at: 5s, for: 8s, fault: dns, mode: servfail}
  - {name: silence, at: 22s, for: 10s, fault: dns, mode: timeout}
expect:
  - reply_rate >= 95%
  - recovery_time <= 8s
