# `mips` is one core's score under p7zip 16.02 (`7za b -mmt=1`).
# `gflops` is 7.72 GFLOP over the time of ResNet-50 on one thread, as ncnn publishes it.
# `gflops_fp16` and `gops_int8` are the same in those precisions.
# `bandwidth` is the GB a second that the board reads: as measured, or 1.8 times its published memcpy rate.
# `scaling` is ncnn's rate on four threads over its rate on one: the median over its published models
# in floats, without ResNet-18 and MobileNetV2.
# `power.core` is the draw with every core busy, less the idle draw, over the number of cores.
# `source` says where the figures were read; `judgement` marks what is our own choice.
pi-zero-2:
  label: Raspberry Pi Zero 2 W
  words: [pi zero 2 w, pi zero 2]
  hardware:
    {memory: 512MB, cores: 4, arch: arm64, cpu: cortex-a53,
     speed: {mips: 838, gflops: 4.28, gops_int8: 5.88, bandwidth: 2.32, scaling: 2.06},
     power: {idle: 0.75W, core: 0.395W}}
  source: >-
    raspberrypi/documentation, rp3a0.adoc; ThomasKaiser/sbc-bench, 53f7951, log 3E85 (32-bit userland);
    Tencent/ncnn, a4d2ea1, benchmark/README.md; ThomasKaiser/Knowledge, 8d37044,
    Quick_Review_of_RPi_Zero_2_W.md (power)
pi-3:
  label: Raspberry Pi 3B+
  words: [pi 3 b plus, pi 3 model b plus, pi 3]
  hardware:
    {memory: 1GB, cores: 4, arch: arm64, cpu: cortex-a53,
     speed: {mips: 1046, gflops: 7.88, gops_int8: 8.64, bandwidth: 2.35, scaling: 1.57},
     power: {idle: 3.1W, core: 0.625W}}
  source: >-
    raspberrypi/documentation, bcm2837b0.adoc; ThomasKaiser/sbc-bench, 53f7951, log 1isD (with a fan);
    Tencent/ncnn, a4d2ea1, benchmark/README.md; geerlingguy/sbc-reviews, 968b675 (power)
pi-4:
  label: Raspberry Pi 4
  words: [pi 4, pi 4 b, pi 4 model b]
  hardware:
    {memory: 2GB, cores: 4, arch: arm64, cpu: cortex-a72,
     speed: {mips: 1769, gflops: 14.45, gops_int8: 18.2, bandwidth: 3.5, scaling: 1.71},
     power: {idle: 1.6W, core: 0.85W}}
  source: >-
    raspberrypi/documentation, bcm2711.adoc; ThomasKaiser/sbc-bench, 53f7951, log 3OBF (1.8 GHz);
    Tencent/ncnn, a4d2ea1, benchmark/README.md; geerlingguy/sbc-reviews, 968b675 (power)
  judgement: It is sold with 1 to 8 GB; 2 GB is our default. With a monitor and Ethernet it idles at 3.1 W.
pi-5:
  label: Raspberry Pi 5
  words: [pi 5]
  hardware:
    {memory: 4GB, cores: 4, arch: arm64, cpu: cortex-a76,
     speed: {mips: 3305, gflops: 43.2, gflops_fp16: 86.3, gops_int8: 96.3, bandwidth: 11.0, scaling: 1.73},
     power: {idle: 2.8W, core: 1.725W}}
  source: >-
    raspberrypi/documentation, bcm2712.adoc; ThomasKaiser/sbc-bench, 53f7951, log 8-NK;
    Tencent/ncnn, a4d2ea1, benchmark/README.md; geerlingguy/sbc-reviews, 968b675 (power)
  judgement: >-
    It is sold in several sizes; 4 GB is our default. ncnn's benchmark computes in 16-bit floats on this chip,
    so `gflops` is half of what it publishes.
jetson-nano:
  label: Jetson Nano (CPU only)
  words: [jetson nano, nvidia jetson nano, jetson]
  hardware:
    {memory: 4GB, cores: 4, arch: arm64, cpu: cortex-a57,
     speed: {mips: 1578, gflops: 12.36, gops_int8: 14.9, bandwidth: 6.7, scaling: 2.8}}
  source: ThomasKaiser/sbc-bench, 53f7951, log 4rLX; Tencent/ncnn, a4d2ea1, benchmark/README.md
  judgement: Its GPU is not emulated.
entry-phone:
  label: entry phone (Snapdragon 410)
  words: [entry phone, entry level phone, low end phone, phone, smartphone]
  hardware:
    {memory: 2GB, cores: 4, arch: arm64, cpu: cortex-a53,
     speed: {mips: 920, gflops: 6.77, gops_int8: 7.87, bandwidth: 2.35, scaling: 2.36}}
  source: >-
    LineageOS/android_device_motorola_harpia, README.md, 8d9ddaf (Moto G Play, 4 x A53 at 1.2 GHz);
    Tencent/ncnn, a4d2ea1, benchmark/README.md
  judgement: >-
    No phone's 7-zip score is sourced. 920 is 1.2 GHz at the 0.75 to 0.78 MIPS per MHz of three A53 boards in
    sbc-bench. It is sold with 1 or 2 GB. Android keeps far more memory than our default: set `reserved`.
mini-pc:
  label: mini PC (Celeron N5105)
  words: [mini pc, celeron, n5105]
  hardware:
    {memory: 8GB, cores: 4, arch: amd64,
     speed: {mips: 3059, gflops: 15.51, gops_int8: 11.3, bandwidth: 13.9, scaling: 2.8}}
  source: ThomasKaiser/sbc-bench, 53f7951, log 3Qf7; Tencent/ncnn, a4d2ea1, benchmark/README.md
  judgement: Memory is fitted by the buyer; 8 GB is our default. Its lack of AVX is not emulated.
