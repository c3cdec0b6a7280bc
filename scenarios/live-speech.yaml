# Speech is sent over a WebSocket as it is spoken, on 2G, and its transcript comes back word by word.
# The service is a small stand-in that hears keypad tones; put a Vosk image and your own clips in its place.
application: speech
profile: 2G
services:
  asr: {command: python3 phones/listener.py, site: cloud}
load:
  url: ws://asr:2700
  protocol: vosk
  audio: {sample_rate: 8000}
  dataset: phones/clips.csv
  score: wer
  rate: 40/min
  arrivals: even
  deadline: 15s
duration: 30s
expect:
  - wer <= 10%
  - ttft_p50 <= 4s
