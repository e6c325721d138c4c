# Do deep features beat handcrafted ones? docs/studies/deep-vs-handcrafted.md

providers:
  handcrafted: {type: radiomics}
  deep: {type: embedding, model: resnet18.a1_in1k}

feature_sets:
  combined: # the primary model
    providers: [handcrafted, deep]
    fusion: late # so that 512 embedding columns do not drown 100 handcrafted ones
    provider_models:
      deep: &dense {classifier: ridge} # an embedding spreads its signal over all its columns
  handcrafted: [handcrafted]
  deep:
    providers: [deep]
    model: *dense
