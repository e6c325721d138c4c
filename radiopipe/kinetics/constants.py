"""Literature values, assumed where nothing was measured. Each pair is for 1.5 T and 3 T."""

from radiopipe.errors import InputError

# Seconds. A lesion is given the value of fibroglandular tissue.
T10_S = {"lesion": (1.27, 1.68), "muscle": (1.01, 1.41), "blood": (1.44, 1.63)}
# 1/(mM·s), in plasma
RELAXIVITY = {
    "gadopentetate": (4.1, 3.7),
    "gadoteridol": (4.1, 3.7),
    "gadodiamide": (4.3, 4.0),
    "gadoterate": (3.6, 3.5),
    "gadobutrol": (5.2, 5.0),
    "gadobenate": (6.3, 5.5),
}


def at_field(pair: tuple[float, float], tesla: float, setting: str) -> float:
    """The value for a field strength. `setting` is what the user should give where there is none."""
    for value, nominal in zip(pair, (1.5, 3.0), strict=True):
        if abs(tesla / nominal - 1) < 0.1:
            return value
    raise InputError(f"{setting} is known only at 1.5 T and 3 T, not {tesla:g} T. Set it in the pipeline.")
