# An LLM's streams break in mid-answer: first they are cut, then they stall. Each began with a 200, so a
# monitor of status codes sees nothing. Here a cut stream is an error and a stalled one a timeout, and the gate fails.
application: chat
profile: 3G
services:
  llm: {builtin: llm, site: cloud}
load:
  protocol: openai-chat
  url: http://llm:8000
  dataset: chat-prompts.csv
  rate: 2/s
  deadline: 5s
duration: 40s
reference: {duration: 10s}
timeline:
  - {name: cut, at: 5s, for: 8s, fault: http, service: llm, cut_after: 1kB}
  - {name: stall, at: 20s, for: 10s, fault: http, service: llm, stall_after: 1kB}
expect:
  - success_rate >= 80%
