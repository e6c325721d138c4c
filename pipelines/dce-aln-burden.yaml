# Axillary node burden from the tumour's kinetics and radiomics on DCE-MRI: docs/studies/dce-aln-burden.md
# Labels: 0 for up to two metastatic nodes, 1 for more.

providers:
  kinetics:
    type: kinetics
    model: reference_region
    largest_lesion: true
    muscle_ktrans: 0.07 # 1/min, assumed; it scales Ktrans and vp
    muscle_kep: 0.5 # 1/min, assumed
    # TR and flip angle come from DICOM. For other formats, state them here or in the manifest:
    # repetition_time_ms: 5.0
    # flip_angle_deg: 15
  radiomics:
    type: radiomics
    preset: dce77
    frame: early
    largest_lesion: true

feature_sets:
  combined: [kinetics, radiomics]
  kinetics: [kinetics]
  radiomics: [radiomics]

# Applied where the manifest has mask_repeat or mask_reader2.
icc: {threshold: 0.75, form: "ICC(2,1)"}

model: {scaler: l2, cosine: 0.86, selector: anova, classifier: logistic}

evaluation: {test_size: 0.3, folds: 10, cutoff: youden}

# Described in Table 1 where the manifest has them, and never fitted on.
meta: [age, postmenopausal, t_stage, dcis, er_positive, pr_positive, her2_positive, ki67_high]

# The paper's main analysis keeps pure DCIS. For its second one:
# exclude: [{column: dcis}]

report:
  title: Axillary node burden from breast DCE-MRI
  outcome: more than two metastatic axillary nodes
  population: women with T1 or T2 breast cancer or DCIS, before surgery
  class_names: {0: low burden, 1: high burden}
