# `mips` is one core's score under p7zip 16.02 (`7za b -mmt=1`).
# `source` says where the figures were read; `judgement` marks what is our own choice.
pi-zero-2:
  label: Raspberry Pi Zero 2 W
  words: [pi zero 2 w, pi zero 2]
  hardware: {memory: 512MB, cores: 4, arch: arm64, cpu: cortex-a53, speed: {mips: 838}}
  source: raspberrypi/documentation, rp3a0.adoc; ThomasKaiser/sbc-bench, 53f7951, log 3E85 (32-bit userland)
pi-3:
  label: Raspberry Pi 3B+
  words: [pi 3 b plus, pi 3 model b plus, pi 3]
  hardware: {memory: 1GB, cores: 4, arch: arm64, cpu: cortex-a53, speed: {mips: 1046}}
  source: raspberrypi/documentation, bcm2837b0.adoc; ThomasKaiser/sbc-bench, 53f7951, log 1isD (with a fan)
pi-4:
  label: Raspberry Pi 4
  words: [pi 4, pi 4 b, pi 4 model b]
  hardware: {memory: 2GB, cores: 4, arch: arm64, cpu: cortex-a72, speed: {mips: 1769}}
  source: raspberrypi/documentation, bcm2711.adoc; ThomasKaiser/sbc-bench, 53f7951, log 3OBF (1.8 GHz)
  judgement: It is sold with 1 to 8 GB; 2 GB is our default.
pi-5:
  label: Raspberry Pi 5
  words: [pi 5]
  hardware: {memory: 4GB, cores: 4, arch: arm64, cpu: cortex-a76, speed: {mips: 3305}}
  source: raspberrypi/documentation, bcm2712.adoc; ThomasKaiser/sbc-bench, 53f7951, log 8-NK
  judgement: It is sold in several sizes; 4 GB is our default.
jetson-nano:
  label: Jetson Nano (CPU only)
  words: [jetson nano, nvidia jetson nano, jetson]
  hardware: {memory: 4GB, cores: 4, arch: arm64, cpu: cortex-a57, speed: {mips: 1578}}
  source: ThomasKaiser/sbc-bench, 53f7951, log 4rLX
  judgement: Its GPU is not emulated.
entry-phone:
  label: entry phone (Snapdragon 410)
  words: [entry phone, entry level phone, low end phone, phone, smartphone]
  hardware: {memory: 2GB, cores: 4, arch: arm64, cpu: cortex-a53, speed: {mips: 920}}
  source: LineageOS/android_device_motorola_harpia, README.md, 8d9ddaf (Moto G Play, 4 x A53 at 1.2 GHz)
  judgement: >-
    No phone's 7-zip score is sourced. 920 is 1.2 GHz at the 0.75 to 0.78 MIPS per MHz of three A53 boards in
    sbc-bench. It is sold with 1 or 2 GB.
mini-pc:
  label: mini PC (Celeron N5105)
  words: [mini pc, celeron, n5105]
  hardware: {memory: 8GB, cores: 4, arch: amd64, speed: {mips: 3059}}
  source: ThomasKaiser/sbc-bench, 53f7951, log 3Qf7
  judgement: Memory is fitted by the buyer; 8 GB is our default. Its lack of AVX is not emulated.
