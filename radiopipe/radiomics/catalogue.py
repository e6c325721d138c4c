"""All feature classes, and the choice of features from them."""

from radiopipe.radiomics import cooccurrence, firstorder, neighbours, runs, shape, zones
from radiopipe.radiomics.feature import Feature

CLASSES: dict[str, tuple[Feature, ...]] = {
    "shape": shape.SHAPE,
    "shape2D": shape.SHAPE_2D,
    "firstorder": firstorder.FIRST_ORDER,
    "glcm": cooccurrence.GLCM,
    "haralick": cooccurrence.HARALICK,
    "gldm": neighbours.GLDM,
    "glrlm": runs.GLRLM,
    "glszm": zones.GLSZM,
    "ngtdm": neighbours.NGTDM,
}


def source_class(name: str) -> str:
    """The class whose computation yields this one's values."""
    return "glcm" if name == "haralick" else name


def choose(name: str, wanted: list[str] | None) -> dict[str, int]:
    """`class_Feature` for the wanted features (or the usual ones), with their places in the result."""
    features = {feature.name: feature for feature in CLASSES[name]}
    columns = [feature.name for feature in CLASSES[source_class(name)] if not feature.column]
    usual = (feature.name for feature in features.values() if feature.usual)
    # pyradiomics's order is that of its method names.
    wanted = wanted or sorted(usual, key=lambda text: text + "FeatureValue")
    return {f"{name}_{text}": columns.index(features[text].column or text) for text in wanted}
