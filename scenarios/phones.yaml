# Thirty phones, each on its own 2G link, upload a clip and poll for its transcript with a token from `setup`.
# The service is a small stand-in that hears keypad tones; put your own image and clips in its place.
application: speech
profile: 2G
sites:
  device: {count: 30}
services:
  api: {command: python3 phones/service.py, site: cloud}
setup:
  - name: sign in
    url: http://api:8000/login
    json: {user: clinic, password: demo}
    save: {token: $.token}
load:
  headers: {Authorization: "Bearer {{ token }}"}
  steps:
    - name: upload
      url: http://api:8000/jobs
      files: {audio: "{{ input }}"}
      save: {job: $.id}
    - name: transcript
      url: http://api:8000/jobs/{{ job }}
      poll:
        every: 1s
        until: {json: $.status, equals: done}
        fail: {json: $.status, equals: failed}
  dataset: phones/clips.csv
  answer: $.text
  score: wer
  rate: 4/min
  deadline: 20s
duration: 30s
expect:
  - success_rate >= 95%
  - latency_p95 <= 15s
