"""Print docs/features.md, from the feature tables and module docstrings of radiopipe.radiomics."""

import sys

from radiopipe.radiomics import cooccurrence, firstorder, neighbours, runs, shape, zones
from radiopipe.radiomics.catalogue import CLASSES, choose
from radiopipe.radiomics.presets import DCE77

INTRODUCTION = """# Radiomic features

<!-- Generated: python docs/generate_features.py > docs/features.md -->

A column is named `PROVIDER.IMAGE_CLASS_FEATURE`, such as `radiomics.wavelet-LLH_glcm_Contrast`. *IBSI* is the
feature's identifier in the IBSI reference manual. *Default* features come with their class; ask for the
others by name under `featureClass`. *dce77* marks the 77 of `preset: dce77`, which are radiopipe's choice:
the DCE-MRI study gives only the size of each family. The class `haralick` holds ten GLCM features under
Haralick's names, and is computed only when named.
"""
SECTIONS = {
    shape: ["shape", "shape2D"],
    firstorder: ["firstorder"],
    cooccurrence: ["glcm", "haralick"],
    runs: ["glrlm"],
    zones: ["glszm"],
    neighbours: ["gldm", "ngtdm"],
}


def table(name):
    preset = choose(name, DCE77[name]) if name in DCE77 else {}
    lines = [f"| `{name}` | Formula | IBSI | Default | dce77 |", "|---|---|---|---|---|"]
    for feature in CLASSES[name]:
        marks = ["yes" * feature.usual, "yes" * (f"{name}_{feature.name}" in preset)]
        cells = [feature.name, feature.formula.replace("|", "\\|"), feature.ibsi, *marks]
        lines.append(f"| {' | '.join(cells)} |")
    return "\n".join(lines) + "\n"


def page():
    parts = [INTRODUCTION]
    for module, names in SECTIONS.items():
        title, _, symbols = module.__doc__.partition("\n\n")
        parts += [f"## {title.rstrip('.')}\n", symbols, *map(table, names)]
    return "\n".join(parts)


if __name__ == "__main__":
    sys.stdout.buffer.write(page().encode())
