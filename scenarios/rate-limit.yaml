# A hosted LLM answers 429 for 10 s. The client waits as Retry-After tells it to, within its deadline.
# To see what users get with no retries: testbed run scenarios/rate-limit.yaml --set load.retry=null
application: chat
profile: lte
services:
  llm: {builtin: llm, site: cloud}
load:
  protocol: openai-chat
  url: http://llm:8000
  dataset: chat-prompts.csv
  rate: 2/s
  deadline: 15s
  retry: {attempts: 5, backoff: 500ms}
duration: 30s
reference: {duration: 10s}
timeline:
  - {name: rate limit, at: 8s, for: 10s, fault: http, service: llm, status: 429, retry_after: 2s, share: 60%}
expect:
  - success_rate >= 85% during rate limit
  - recovery_time <= 5s
