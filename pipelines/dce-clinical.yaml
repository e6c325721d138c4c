# Enhancement, functional tumour volume and radiomics from 3 to 6 phases: docs/studies/dce-clinical.md

providers:
  kinetics:
    type: kinetics
    model: enhancement
    min_enhancement: 70 # percent
    min_ser: 0.9
  radiomics:
    type: radiomics
    preset: dce77
    frame: early

feature_sets:
  combined: [kinetics, radiomics]
  kinetics: [kinetics]
  radiomics: [radiomics]
