# Fat-infiltrated axillary nodes on screening mammograms: docs/studies/mammography-fatty-nodes.md

networks:
  stage1:
    input: &patches {type: mammogram, size: 224, patch_mm: 105, height_fraction: 0.45}
    training: &schedule
      epochs: 1000 # `patience` ends it
      optimiser: adam
      step_epochs: 15
      step_factor: 0.5
      patience: 30
    augment: &augment
      quarter_turn: 0.5
      flip_horizontal: 0.5
      flip_vertical: 0.5
      sharpen: 0.5
      noise: 0.5
      contrast: 0.5
    folds: 1 # one network, chosen by its loss on the development (validation) patients
    search:
      architecture.model: [resnet18.a1_in1k, vgg16.tv_in1k, densenet121.ra_in1k]
      training.batch_size: [8, 16]
      training.learning_rate: [1.0e-4, 5.0e-5, 2.5e-5]
  stage2:
    start_from: stage1 # with the winner's architecture, batch size and learning rate
    input: *patches
    training:
      <<: *schedule
      extra_samples: true # the non-axillary patches, as negatives
    augment: *augment
    folds: 1

providers:
  stage2: {type: network, gradcam: true}
  stage1: {type: network}

feature_sets:
  stage2: [stage2]
  stage1: [stage1]

evaluation:
  test_size: 0.2
  validation_size: 0.1
  cutoff: 0.5
  auc_interval: percentile
  rate_interval: percentile
  bootstraps: 10000

report:
  outcome: a fat-infiltrated axillary lymph node
