# A help desk on a small device asks a language model in the cloud, and answers from its own notes
# while the link is down. It needs no image and no network.
# To see it fail without that fallback, run it with --set services.app.environment.FALLBACK=off
application: chat
profile: 3G, 1 GB, 2 cores  # The link and the device. `testbed profiles` lists others.

services:
  app:  # With only a command, it is a local process. Give an `image` or a `build` for a container.
    command: python3 example_service.py
    environment: {LLM_URL: "http://llm:8000", FALLBACK: "on"}
  llm:  # A stand-in: it repeats its prompt, at a model's pace.
    builtin: llm
    site: cloud

load:
  url: http://app:8000/ask
  json: {question: "{{ input }}"}
  dataset: example_questions.jsonl  # Rows with `input` and `expected`.
  rate: 2/s
  deadline: 5s
  answer: $.answer  # Where the answer is in the reply.
  fallback: {json: $.degraded}  # How the service marks an answer given without the cloud.

duration: 30s
reference: {duration: 8s}  # First, the same requests with no limits or faults, to compare with.
timeline:
  - {name: blackout, at: 10s, for: 10s, fault: outage, link: uplink}

expect:
  - success_rate >= 80% during blackout
  - recovery_time <= 10s
