# Metastatic burden of the sentinel node from dual-energy CT: docs/studies/dect-space-squeeze.md
# Labels: 0 no metastasis, 1 one or two nodes, 2 three or more.

networks:
  squeeze:
    input: {type: spectral, size: 176, energies_kev: [40, 50, 60, 70, 80, 90, 100, 110, 120, 130, 140]}
    architecture: {type: space_squeeze, attention: true, squeeze_width: 4, virtual_class: true}
    training:
      epochs: 500
      batch_size: 32
      optimiser: adam
      learning_rate: 1.0e-4
      weight_decay: 0.02 # the gradient of the paper's penalty, 0.01 * sum(w^2)
      checkpoint: auc
    augment: {flip_horizontal: 0.5, flip_vertical: 0.5, rotate: 0.5, degrees: 18}
    folds: 3

providers:
  squeeze: {type: network}

feature_sets:
  squeeze: {providers: [squeeze], model: {classifier: score}}

evaluation:
  test_size: 0.333 # 76 of 227
  auc_interval: bca

report:
  outcome: the metastatic burden of the axilla
  class_names: {0: no metastasis, 1: low burden, 2: heavy burden}
