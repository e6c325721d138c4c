# The dual-energy study's ablation and baselines: docs/studies/dect-space-squeeze.md
#
#     radiopipe train manifest.csv -p dect-ablation -o ablation
#
# Every network takes the first one's settings, so its `training` is the one schedule to edit.

networks:
  full: &full
    input: {type: spectral}
    architecture: {type: space_squeeze}
    training: {epochs: 500, batch_size: 32, learning_rate: 1.0e-4, weight_decay: 0.02, checkpoint: auc}
    augment: {flip_horizontal: 0.5, flip_vertical: 0.5, rotate: 0.5, degrees: 18}
    folds: 3

  # With and without each part
  plain: &plain {<<: *full, architecture: {type: space_squeeze, attention: false, virtual_class: false}}
  virtual_only: &virtual {<<: *full, architecture: {type: space_squeeze, attention: false}}
  attention_only: {<<: *full, architecture: {type: space_squeeze, virtual_class: false}}

  # Squeeze widths, without the virtual class as in the paper. Width 4 is attention_only.
  width_1: {<<: *full, architecture: {type: space_squeeze, virtual_class: false, squeeze_width: 1}}
  width_2: {<<: *full, architecture: {type: space_squeeze, virtual_class: false, squeeze_width: 2}}
  width_3: {<<: *full, architecture: {type: space_squeeze, virtual_class: false, squeeze_width: 3}}
  width_5: {<<: *full, architecture: {type: space_squeeze, virtual_class: false, squeeze_width: 5}}
  width_6: {<<: *full, architecture: {type: space_squeeze, virtual_class: false, squeeze_width: 6}}
  width_7: {<<: *full, architecture: {type: space_squeeze, virtual_class: false, squeeze_width: 7}}
  width_8: {<<: *full, architecture: {type: space_squeeze, virtual_class: false, squeeze_width: 8}}
  width_9: {<<: *full, architecture: {type: space_squeeze, virtual_class: false, squeeze_width: 9}}
  width_10: {<<: *full, architecture: {type: space_squeeze, virtual_class: false, squeeze_width: 10}}
  width_11: {<<: *full, architecture: {type: space_squeeze, virtual_class: false, squeeze_width: 11}}

  # Baselines
  vgg16: {<<: *full, architecture: {model: vgg16, pretrained: false}}
  vgg19: {<<: *full, architecture: {model: vgg19, pretrained: false}}
  resnet50: {<<: *full, architecture: {model: resnet50, pretrained: false}}
  densenet121: {<<: *full, architecture: {model: densenet121, pretrained: false}}

  # Single energies, which leave attention nothing to weigh
  kev_40_virtual: {<<: *virtual, input: {type: spectral, use_kev: [40]}}
  kev_40: {<<: *plain, input: {type: spectral, use_kev: [40]}}
  kev_50: {<<: *plain, input: {type: spectral, use_kev: [50]}}
  kev_60: {<<: *plain, input: {type: spectral, use_kev: [60]}}
  kev_70: {<<: *plain, input: {type: spectral, use_kev: [70]}}
  kev_80: {<<: *plain, input: {type: spectral, use_kev: [80]}}
  kev_90: {<<: *plain, input: {type: spectral, use_kev: [90]}}
  kev_100: {<<: *plain, input: {type: spectral, use_kev: [100]}}
  kev_110: {<<: *plain, input: {type: spectral, use_kev: [110]}}
  kev_120: {<<: *plain, input: {type: spectral, use_kev: [120]}}
  kev_130: {<<: *plain, input: {type: spectral, use_kev: [130]}}
  kev_140: {<<: *plain, input: {type: spectral, use_kev: [140]}}

# `run` goes on to a clinical report of the first four.
providers:
  full: {type: network}
  plain: {type: network}
  virtual_only: {type: network}
  attention_only: {type: network}

feature_sets:
  full: [full]
  plain: [plain]
  virtual_only: [virtual_only]
  attention_only: [attention_only]

evaluation:
  test_size: 0.333
  auc_interval: bca
  correction: bonferroni

report:
  class_names: {0: no metastasis, 1: low burden, 2: heavy burden}
