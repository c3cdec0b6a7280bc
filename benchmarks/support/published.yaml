# Published times of real boards, for benchmarks/boards.py. Each is [on one thread, on four]; null is unpublished.
# `fitted` marks those that set a board's figures or the model's weights. No other took part in the fit.
- runtime: ncnn
  application: vision
  loader: ncnn_network
  unit: ms
  source: Tencent/ncnn, a4d2ea1, benchmark/README.md. Its Pi 5 computes in 16-bit floats.
  models:
    ResNet-50:
      fitted: true
      pi-zero-2: [1802.79, 782.63]
      pi-4: [534.11, 262.83]
      pi-5: [89.43, 46.21]
    ResNet-50 int8:
      fitted: true
      pi-zero-2: [1313.15, 497.57]
      pi-4: [423.96, 196.65]
      pi-5: [80.16, 40.75]
    MnasNet:
      fitted: true
      pi-zero-2: [265.93, 126.53]
      pi-4: [83.98, 51.98]
      pi-5: [12.99, 7.1]
    SqueezeNet:
      fitted: true
      pi-zero-2: [240.77, 119.93]
      pi-4: [73.96, 46.65]
      pi-5: [11.87, 7.38]
    GoogLeNet:
      fitted: true
      pi-zero-2: [780.39, 324.45]
      pi-4: [235.94, 114.35]
      pi-5: [48.71, 25.35]
    ResNet-18:
      pi-zero-2: [654.69, 353.45]
      pi-4: [191.1, 123.12]
      pi-5: [29.68, 19.96]
      pi-3: [379.57, 271.93]
      jetson-nano: [221.6, 83.44]
      entry-phone: [397.57, 144.99]
      mini-pc: [161.03, 54.07]
    ResNet-18 int8:
      pi-zero-2: [479.4, 195.51]
      pi-4: [158.5, 83.92]
      pi-5: [36.42, 16.74]
    MobileNetV2:
      pi-zero-2: [274.23, 147.39]
      pi-4: [93.48, 61.88]
      pi-5: [16.38, 10.52]
      pi-3: [158.8, 111.68]
      jetson-nano: [93.99, 33.83]
      entry-phone: [169.06, 82.0]
      mini-pc: [62.57, 22.65]
- runtime: ONNX Runtime
  application: vision
  loader: onnx_network
  unit: ms
  source: ispcojp/ai_inference_device_benchmark, 4b85a7a, results/RPi4.md and RPi5.md. It uses all four cores.
  models:
    ResNet-18:
      fitted: true
      pi-4: [null, 274.989]
      pi-5: [null, 50.285]
    MnasNet:
      fitted: true
      pi-4: [null, 113.957]
    MobileNetV2:
      pi-4: [null, 103.894]
      pi-5: [null, 30.221]
- runtime: ONNX Runtime
  application: speech
  loader: whisper
  unit: ms
  source: k2-fsa/sherpa, 6e00e3b, docs/source/onnx/pretrained_models/whisper/tiny.en.rst, for a clip of 16.715 s.
  models:
    Whisper tiny:
      pi-4: [11450, 8692]
    Whisper tiny int8:
      pi-4: [9143, 6452]
- runtime: ONNX Runtime
  application: speech
  loader: piper
  unit: ms a second of sound
  source: k2-fsa/sherpa, 0dd43df, docs/source/onnx/tts/pretrained_models/rtf.rst, for another medium voice.
  hub: [rhasspy/piper-voices, en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx]
  models:
    Piper:
      fitted: true
      pi-4: [774, 357]
- runtime: ONNX Runtime
  application: speech
  loader: kokoro
  unit: ms a second of sound
  source: The same page, for version 0.19.
  hub: [onnx-community/Kokoro-82M-v1.0-ONNX, onnx/model.onnx]
  models:
    Kokoro:
      pi-4: [6629, 2774]
