"""Who was studied: the flow, Table 1, missing data and acquisition. No cell can name a patient."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from radiopipe.cohort.cells import column_key
from radiopipe.report.diagrams import flow_chart
from radiopipe.report.document import Block, Chart, Paragraph, Section, Table
from radiopipe.report.identifiers import is_identifier
from radiopipe.report.rivals import as_numbers, cell_text
from radiopipe.report.study import Study
from radiopipe.report.wording import (
    NONE,
    SPLITS,
    class_names,
    counted,
    fixed,
    p_value,
    percent,
    shortened,
    significant,
    unit,
)
from radiopipe.stats.groups import compare_counts, compare_numbers, looks_normal

ACQUISITION = {
    "scanner": "Scanner",
    "field_strength_t": "Field strength (T)",
    "pixel_size_mm": "Pixel size (mm)",
    "slice_spacing_mm": "Slice spacing (mm)",
}
_TITLES = {"lesion_size": "Lesion size", "site": "Site", **ACQUISITION}
_NEVER_SHOWN = {"imagehash", "split", "label", "image", "mask"}
_MOST_LEVELS = 12
_MOST_NUMERIC_LEVELS = 5  # more distinct numbers than this make a measurement
_MOST_ROWS = 15  # of missing data
_MOST_VARIABLES = 60

Groups = dict[str, NDArray]  # a column's heading, and which cases are in it


def patients_section(study: Study) -> Section:
    """The section, with whichever of its tables the cases allow."""
    cases = study.cases
    splits = np.asarray(cases.splits)
    studied = np.isin(splits, list(SPLITS))
    by_class = _filled(
        {name: studied & (cases.labels == code) for code, name in enumerate(class_names(study))}
    )
    by_split = _filled({title: splits == split for split, title in SPLITS.items()})
    providers = {
        *study.record.get("providers", ()),
        *(name.split(".")[0] for name in study.models[0].features),
    }
    recorded = {
        name: cells for name, cells in cases.meta.items() if "." in name and name.split(".")[0] in providers
    }
    variables = {
        name: cells
        for name, cells in cases.meta.items()
        if name not in recorded and _is_characteristic(study, name)
    }
    variables = dict(list(variables.items())[:_MOST_VARIABLES])
    blocks: list[Block] = [_flow(study, by_split)]
    if len(by_class) > 1:
        blocks.append(_describe(study, "Characteristics, by outcome.", variables, by_class))
    if len(by_split) > 1:
        outcome = {"Outcome": [class_names(study)[code] if code >= 0 else "" for code in cases.labels]}
        blocks.append(_describe(study, "Characteristics, by split.", outcome | variables, by_split))
    scans = {name: cases.meta[name] for name in ACQUISITION if any(map(cell_text, cases.meta.get(name, ())))}
    if scans:
        groups = by_class if len(by_class) > 1 else {"All": np.ones(len(splits), bool)}
        blocks.append(_describe(study, "Acquisition, as the image files record it.", scans, groups))
    elif study.kind != "comparison":
        blocks.append(Paragraph("The table does not record scanners or pixel sizes.", "Acquisition."))
    return Section("Patients", [*blocks, *_recorded(recorded), *_missing(study)])


def _filled(groups: Groups) -> Groups:
    return {name: inside for name, inside in groups.items() if inside.any()}


def _is_characteristic(study: Study, name: str) -> bool:
    """Not an identifier, nor many different words, nor shown elsewhere."""
    key, cells = column_key(name), study.cases.meta[name]
    elsewhere = {column_key(other) for other in (*ACQUISITION, *study.evaluation.readers, study.label_column)}
    if key in _NEVER_SHOWN | elsewhere or is_identifier(name, cells):
        return False
    levels = len(set(map(cell_text, cells)) - {""})
    is_grouping = key == "site" or levels <= min(_MOST_LEVELS, len(cells) / 2)
    return levels > 0 and (is_grouping or as_numbers(cells) is not None)


def _flow(study: Study, by_split: Groups) -> Chart:
    cases, names = study.cases, [*class_names(study), "outcome unknown"]  # its code is -1

    def box(title: str, inside: NDArray) -> str:
        size = counted(len(set(np.asarray(cases.patients)[inside])), "patient")
        if unit(study) == "case":
            size += f", {counted(inside.sum(), 'case')}"
        counts = Counter(cases.labels[inside].tolist())
        lines = [
            f"{shortened(names[code], 30 if len(by_split) > 2 else 44)}: {counts[code]:,}"
            for code in sorted(counts)
        ]
        return "\n".join([f"{title}: {size}", *lines])

    aside = Counter(f"not judged ({split})" for split in cases.splits if split not in SPLITS)
    lost = {reason: count for reason, count in (study.left_out | aside).items() if count}
    return flow_chart(
        f"Received: {counted(len(cases.ids) + sum(study.left_out.values()), 'case')}",
        [f"{reason[:1].upper()}{reason[1:]}: {count:,}" for reason, count in lost.items()],
        box("Included", np.isin(cases.splits, list(SPLITS))),
        [box(title, inside) for title, inside in by_split.items()] if len(by_split) > 1 else [],
    )


def _describe(study: Study, caption: str, variables: dict[str, Sequence[Any]], groups: Groups) -> Table:
    """A table of characteristics by group. Tests take one case for each patient and group."""
    independent = [_first_cases(study, inside) for inside in groups.values()]
    rows = [[f"{unit(study).capitalize()}s, n", *(f"{inside.sum():,}" for inside in groups.values()), ""]]
    tests: dict[str, str] = {}
    for name, cells in variables.items():
        title = _TITLES.get(name, name)
        numbers = None if name in ("site", "scanner", "Outcome") else as_numbers(cells)
        if numbers is not None and len(set(numbers[np.isfinite(numbers)])) > _MOST_NUMERIC_LEVELS:
            found, (test, p) = _measurement(title, numbers, groups, independent)
        else:
            found, (test, p) = _categories(title, cells, numbers, groups, independent)
        if not np.isnan(p):
            found[0][-1] = p_value(p) + tests.setdefault(test, "ᵃᵇᶜᵈᵉᶠ"[len(tests) % 6])
        rows += found
    note = " ".join(f"{mark} {test[:1].upper()}{test[1:]} test." for test, mark in tests.items())
    if tests and unit(study) == "case":
        note += " Tests use each patient’s first case in a group."
    if "lesion_size" in variables:
        in_mm = any(map(cell_text, study.cases.meta.get("pixel_size_mm", ())))
        note += f" Lesion size is in {'mm³, or mm² for a 2D image' if in_mm else 'pixels'}."
    if not variables:
        note = "To describe the patients, list columns of the manifest under “meta” in the pipeline file."
    header = ["Characteristic", *groups, *(["p"] if tests else [])]
    return Table(caption, header, [row[: len(header)] for row in rows], note.strip())


def _first_cases(study: Study, inside: NDArray) -> NDArray:
    rows = sorted(np.flatnonzero(inside).tolist(), key=lambda row: study.cases.ids[row], reverse=True)
    return np.array(list({study.cases.patients[row]: row for row in rows}.values()), int)


def _measurement(
    title: str, numbers: NDArray, groups: Groups, independent: list[NDArray]
) -> tuple[list[list[str]], tuple[str, float]]:
    known = np.isfinite(numbers)
    tested = [numbers[rows[known[rows]]] for rows in independent]
    normal = looks_normal(tested)
    decimals = 2 - int(np.floor(np.log10(np.median(np.abs(numbers[known & (numbers != 0)])))))

    def number(value: float) -> str:
        return fixed(value, decimals) if 0 < decimals < 6 else significant(value)

    def summary(values: NDArray) -> str:
        if not len(values):
            return NONE
        if normal:
            return f"{number(values.mean())} ± {number(values.std(ddof=1))}"
        low, median, high = map(number, np.percentile(values, [25, 50, 75]))
        return f"{median} [{low}, {high}]"

    title += ", mean ± SD" if normal else ", median [IQR]"
    rows = [[title, *(summary(numbers[inside & known]) for inside in groups.values()), ""]]
    return rows + list(_unknown(known, groups)), compare_numbers(tested, normal)


def _categories(
    title: str, cells: Sequence[Any], numbers: NDArray | None, groups: Groups, independent: list[NDArray]
) -> tuple[list[list[str]], tuple[str, float]]:
    texts = np.array([cell_text(cell) for cell in cells], object)
    if numbers is not None:
        texts = np.array(["" if np.isnan(number) else f"{number:.4g}" for number in numbers], object)
    known = texts != ""
    sizes = Counter(texts[known])
    levels = sorted(sizes, key=float if numbers is not None else str.casefold)
    if len(levels) > _MOST_LEVELS:
        levels = [*sorted(levels, key=lambda level: -sizes[level])[: _MOST_LEVELS - 1], "All others"]
        texts[known & ~np.isin(texts, levels)] = levels[-1]
    rows = [[f"{title}, n (%)", *[""] * (len(groups) + 1)]]
    for level in levels:
        counts = [((inside & (texts == level)).sum(), (inside & known).sum()) for inside in groups.values()]
        rows.append(
            [f"\u2003{level}", *(f"{n:,} ({percent(n / of)})" if of else NONE for n, of in counts), ""]
        )
    if [level.casefold() for level in levels] == ["no", "yes"]:
        rows = [[rows[0][0], *rows[2][1:]]]
    table = np.array([[(texts[group] == level).sum() for group in independent] for level in levels])
    return rows + list(_unknown(known, groups)), compare_counts(table)


def _unknown(known: NDArray, groups: Groups) -> Iterator[list[str]]:
    counts = [(inside & ~known).sum() for inside in groups.values()]
    if any(counts):
        yield ["\u2003Missing, n", *(f"{count:,}" for count in counts), ""]


def _recorded(columns: dict[str, Sequence[Any]]) -> Iterator[Table]:
    """What providers noted as they measured, such as the share of voxels at a bound."""
    rows = []
    for name, cells in columns.items():
        numbers = as_numbers(cells)
        if numbers is not None and len(known := numbers[np.isfinite(numbers)]):
            rows.append([name, *map(significant, np.percentile(known, [50, 0, 100]))])
    if rows:
        header = ["Record", "Median", "Lowest", "Highest"]
        yield Table("Constants and quality records of the measurements, over all cases.", header, rows)


def _missing(study: Study) -> list[Block]:
    if study.kind == "comparison":
        return []
    gaps = sorted(((name, n) for name, n in study.missing.items() if n), key=lambda gap: (-gap[1], gap[0]))
    if not gaps:
        return [Paragraph("No feature had a missing value.", "Missing data.")]
    total, used = len(study.cases.ids), set(study.models[0].features)
    rows = [
        [name, f"{n:,} ({percent(n / total)})", "yes" if name in used else "no"]
        for name, n in gaps[:_MOST_ROWS]
    ]
    note = f"{counted(len(gaps), 'feature')} had missing values."
    if len(gaps) > _MOST_ROWS:
        note = f"{note} The {_MOST_ROWS} with the most are shown."
    return [
        Table(
            "Missing data.",
            ["Feature", f"{unit(study).capitalize()}s lacking it", "In the model"],
            rows,
            note,
        )
    ]
