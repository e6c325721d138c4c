# Sentinel-node metastasis from B-mode and contrast ultrasound: docs/studies/ultrasound-repvgg-cbam.md

networks:
  bmode: &bmode
    input: {image: image, mask: mask, size: 224, region: box, margin: 0, fit: native, frames: 8}
    architecture:
      type: repvgg_cbam
      model: repvgg_a0.rvgg_in1k
      # weights: repvgg_a0.safetensors # a local copy, where Hugging Face cannot be reached
    training:
      epochs: 1000
      batch_size: 16
      optimiser: sgd
      learning_rate: 0.01
      weight_decay: 1.0e-4
      step_epochs: 250
      step_factor: 0.5
      cosine: true
    augment: {fourfold: true}
    folds: 1 # one network, whose checkpoint the validation patients choose
  ceus:
    <<: *bmode
    input: {image: ceus, mask: ceus_mask, size: 224, region: box, margin: 0, fit: native, frames: 8}

providers:
  bmode: {type: network}
  ceus: {type: network}

feature_sets:
  bmode: [bmode]
  ceus: [ceus]

evaluation:
  test_size: 0.1
  validation_size: 0.1
  cutoff: 0.2
  readers: [reader_bmode, reader_ceus]
  any_of:
    bmode_or_ceus: [bmode, ceus]
    either_reader: [reader_bmode, reader_ceus]

report:
  outcome: metastasis in the sentinel lymph node
