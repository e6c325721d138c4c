# Axillary metastasis from the tumour's contrast-enhanced ultrasound: docs/studies/ceus-particle-space-time.md

networks:
  combined: &network
    input:
      type: ceus
      pane: &pane whole # on a dual display, the half with contrast: left, right, top or bottom
      frames: 100
      size: 128
      pairs: 50
    architecture: {type: particle_space_time, streams: both}
    training:
      epochs: 200
      batch_size: 1
      optimiser: adam
      learning_rate: 0.001 # at the paper's 0.01, layers this wide do not learn
      weight_decay: 4.0e-5 # twice lambda1
    folds: 4
    search:
      architecture.lambda2: [0.01, 0.1, 1.0]
    search_folds: 3
  frames:
    <<: *network
    architecture: {type: particle_space_time, streams: frames}
  flow:
    <<: *network
    architecture: {type: particle_space_time, streams: flow}
  i3d:
    <<: *network
    architecture: {type: i3d}
    search: {}

providers:
  combined: {type: network}
  frames: {type: network}
  flow: {type: network}
  i3d: {type: network}
  perfusion: {type: perfusion, pane: *pane}

feature_sets:
  combined: {providers: [combined], model: &alone {classifier: score}}
  frames: {providers: [frames], model: *alone}
  flow: {providers: [flow], model: *alone}
  i3d: {providers: [i3d], model: *alone}
  perfusion: [perfusion]

evaluation:
  test_size: 0.26 # 42 of 162

report:
  outcome: metastasis in the axillary lymph nodes
