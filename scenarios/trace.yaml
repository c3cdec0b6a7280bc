# The sample RAG system over a replayed link. trace.csv is made up, in the form that a field team can log:
# good 3G, a fade at 16 s, nothing from 26 s to 38 s, and good again from 44 s. Put your own log in its place.
name: trace-${VARIANT:-resilient}
application: chat
links:
  uplink: {trace: trace.csv}
services:
  app:
    image: testbed-rag
    command: python3 -m clinic_rag.device
    environment:
      VARIANT: ${VARIANT:-resilient}
      READER_URL: http://reader:8000
  reader:
    image: testbed-rag
    command: python3 -m clinic_rag.reader
    site: cloud
load:
  url: http://app:8000/ask
  json: {question: "{{ input }}"}
  dataset: ../images/rag/questions.jsonl
  rate: 2/s
  deadline: 5s
  answer: $.answer
  fallback: {json: $.degraded}
duration: 60s
reference: {duration: 20s}
expect:
  - success_rate >= 70%
  - timeout_rate <= 2%
