# Voice notes from a café, sent over 2G to Whisper tiny, which asks the caller again when it is unsure.
# Build the image and the clips first: python images/build.py speech
name: speech
application: speech
profile: 2G
services:
  whisper:
    image: testbed-speech
    command: python3 -m voice_notes
    environment: {ASK_AGAIN_BELOW: "${ASK_AGAIN_BELOW:--0.6}"}
    site: cloud
load:
  url: http://whisper:8000
  protocol: openai-transcription
  dataset: ../images/speech/inputs/rows.jsonl
  perturb:
    - {kind: noise, snr: 5dB, file: ../images/speech/inputs/cafe.flac}
  rate: 20/min
  arrivals: even
  deadline: 20s
  score: wer
  declined: {json: $.ask_again}
  group_by: speaker
duration: 48s
expect:
  - timeout_rate <= 5%
  - silent_failure_rate <= 25%
  - success_rate >= 50% for each speaker
