# Do deep features beat handcrafted ones? docs/studies/deep-vs-handcrafted.md

providers:
  handcrafted: {type: radiomics}
  lesion: {type: embedding, model: convnext_tiny.fb_in22k, crop: masked} # its outline and inside
  context: {type: embedding, model: convnext_tiny.fb_in22k, crop: box} # with the tissue around it

feature_sets:
  combined: # the primary model
    providers: [handcrafted, lesion, context]
    fusion: late # so that 1,536 embedding columns do not drown 100 handcrafted ones
    provider_models: &dense # an embedding spreads its signal over all its columns
      lesion: {classifier: ridge}
      context: {classifier: ridge}
  handcrafted: [handcrafted]
  deep:
    providers: [lesion, context]
    fusion: late
    provider_models: *dense
