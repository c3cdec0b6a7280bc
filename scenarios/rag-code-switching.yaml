# An English embedding model searches a handbook for people who mix Hindi into their questions.
# The link is perfect and every reply is a 200, yet more of them hold the wrong passage.
name: rag-code-switching
application: chat
services:
  search:
    image: testbed-rag
    command: python3 /search/dense_search.py
    volumes:
      - ../images/rag/dense_search.py:/search/dense_search.py:ro
      - ${CORPUS:-../images/rag/clinic_rag/handbook.md}:/search/corpus:ro
load:
  url: http://search:8000/search
  json: {question: "{{ input }}"}
  dataset: ../images/rag/questions.jsonl
  perturb:
    - {kind: code_switch, file: "${WORDS:-../images/rag/english-hindi.tsv}", words: 50%}
  rate: 10/s
  arrivals: even
  deadline: 5s
  answer: $.passage
duration: 23s
severe:
  load:
    perturb:
      - {kind: code_switch, file: "${WORDS:-../images/rag/english-hindi.tsv}", words: 100%}
expect:
  - quality_retention >= 70%
