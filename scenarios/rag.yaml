# The sample RAG system in a clinic: two small models on the device, a reader in the cloud, and a link that drops.
# The resilient variant passes. To see the naive one fail: VARIANT=naive testbed run scenarios/rag.yaml
name: rag-${VARIANT:-resilient}
application: chat
profile: 3G intermittent, 2 GB ARM
services:
  app:
    image: testbed-rag
    arm_image: testbed-rag:arm64
    command: python3 -m clinic_rag.device
    environment:
      VARIANT: ${VARIANT:-resilient}
      MODELS: ${MODELS:-real}
      READER_URL: http://reader:8000
  reader:
    image: testbed-rag
    command: python3 -m clinic_rag.reader
    environment:
      MODELS: ${MODELS:-real}
    site: cloud
load:
  url: http://app:8000/ask
  json: {question: "{{ input }}"}
  dataset: ../images/rag/questions.jsonl
  rate: 4/s
  deadline: 5s
  answer: $.answer
  fallback: {json: $.degraded}
  group_by: topic
duration: 60s
reference: {duration: 20s}
timeline:
  - {name: blackout, at: 25s, for: 15s, fault: outage, link: uplink}
expect:
  - success_rate >= 60% during blackout
  - reply_rate >= 95%
  - timeout_rate <= 2%
  - recovery_time <= 10s during blackout
card:
  system: Clinic handbook assistant (sample)
  version: ${VARIANT:-resilient}
  intended_use: Answers staff questions from a made-up clinic handbook. A sample, not for any real patient.
  context:
    users: Nurses and storekeepers
    tags: [rural, health, frontline-worker]
  failure_handling: If the cloud reader does not answer, the device reads the best passage with its own model, and marks the reply as degraded.
  oversight:
    escalation: Ask the nurse in charge.
