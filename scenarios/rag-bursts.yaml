# The sample RAG system when its link's round trip jumps by 500 ms, for 5 s in every 15, and users mistype.
# Where the reader is too slow, the device answers by itself and marks that as degraded.
name: rag-bursts
application: chat
profile: 3G, 2 GB ARM
services:
  app:
    image: testbed-rag
    arm_image: testbed-rag:arm64
    command: python3 -m clinic_rag.device
    environment:
      VARIANT: ${VARIANT:-resilient}
  reader:
    image: testbed-rag
    command: python3 -m clinic_rag.reader
    site: cloud
load:
  url: http://app:8000/ask
  json: {question: "{{ input }}"}
  dataset: ../images/rag/questions.jsonl
  perturb:
    - {kind: typos, words: 20%, share: 50%}
  group_by: perturbed
  rate: 2/s
  deadline: 5s
  answer: $.answer
  fallback: {json: $.degraded}
duration: 45s
reference: {duration: 20s}
timeline:
  - {name: burst, at: 5s, for: 5s, every: 15s, fault: link, rtt: 800ms}  # 3G's own is 300 ms.
expect:
  - latency_p95 <= 3s during burst
  - success_rate >= 70% for each perturbed
