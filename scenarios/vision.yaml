# ResNet-18 on an offline Raspberry Pi 4 with a poor camera. It abstains when it is unsure.
# Build the image and the photos first: python images/build.py vision
# Its ARM check takes minutes under qemu; to skip that: --set sites.device.hardware.arm=off
name: vision
application: vision
profile: offline, pi 4
services:
  classifier:
    image: testbed-vision
    arm_image: testbed-vision:arm64
    command: python3 -m photo_labels
    environment: {ABSTAIN_BELOW: "${ABSTAIN_BELOW:-0.3}"}
load:
  url: http://classifier:8000/classify
  files: {image: "{{ input }}"}
  dataset: ../images/vision/inputs/rows.jsonl
  perturb:
    - {kind: downscale, size: 64px}
  rate: 2/s
  arrivals: even
  deadline: 5s
  answer: $.label
  score: label
  declined: {json: $.abstained}
  group_by: subject
duration: 15s
expect:
  - silent_failure_rate <= 25%
  - latency_p95 <= 2s
