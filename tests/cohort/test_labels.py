import pytest

from radiopipe import InputError
from radiopipe.cohort.exclusion import Exclusion, exclusion_reasons
from radiopipe.cohort.labels import OutcomeSettings, encode_labels


def encode(text, **settings):
    labels = encode_labels(text.split(","), OutcomeSettings(**settings))
    return labels.classes, labels.codes.tolist()


@pytest.mark.parametrize(
    "text",
    ["1,0,,1", "yes,no,NA,Yes", "TRUE,FALSE,n/a,true", "1.0,0.0,-,1", "+,-,,+", "1,-1,,1", "Y,n,?,yes"],
)
def test_evident_labels(text):
    assert encode(text)[1] == [1, 0, -1, 1]


@pytest.mark.parametrize("text", ["low,high", "1,2", "benign,malignant"])
def test_the_positive_class_is_never_guessed(text):
    with pytest.raises(InputError, match="--positive"):
        encode(text)
    first, second = text.split(",")
    assert encode(text, positive=first.upper()) == ([second, first], [1, 0])


def test_counts_are_cut():
    assert encode("0,2,3,,12", cut="> 2") == (["≤ 2", "> 2"], [0, 0, 1, -1, 1])
    assert encode("0,1,2,3", cut=[">= 3", ">0"]) == (["≤ 0", "> 0 and < 3", "≥ 3"], [0, 1, 1, 2])
    assert encode("0,3", cut="> 2", names=["low", "high"])[0] == ["low", "high"]


def test_several_classes_are_ordered_by_value():
    assert encode("10,2,1") == (["1", "2", "10"], [2, 1, 0])


def test_stored_settings_encode_a_sheet_that_lacks_a_class():
    stored = encode_labels(["low", "high"], OutcomeSettings(positive="high")).settings
    assert encode_labels(["High", "high"], stored).codes.tolist() == [1, 1]


@pytest.mark.parametrize(
    ("text", "settings", "cause"),
    [
        ("1,1", {}, "only one class"),
        (",NA", {}, "no case has an outcome"),
        ("0,1,pending", {}, "'pending' stands among"),
        ("0,1,2,3,4,5", {}, "cut"),
        ("a,b", {"positive": "c"}, "not one of"),
        ("a,b,c", {"positive": "c"}, "3 classes"),
        ("a,b,c", {"classes": ["a", "b"]}, "'c' is not one"),
        ("1,many", {"cut": "> 2"}, "'many' is not a number"),
    ],
)
def test_faults_are_named(text, settings, cause):
    with pytest.raises(InputError, match=cause):
        encode(text, **settings)


def test_exclusion_rules():
    columns = {"dcis": ["1", "No", "", "TRUE"], "type": ["IDC", "ilc", "idc", "ILC"]}
    rules = [
        Exclusion(column="dcis"),
        Exclusion(column="type", values=["ILC"]),
        Exclusion(column="x", optional=True),
    ]
    assert exclusion_reasons(rules, columns.get, 4, "a.csv") == [
        "dcis is yes",
        "type is ILC",
        "",
        "dcis is yes",
    ]
    for rule, cause in [
        (Exclusion(column="x"), "no column 'x'"),
        (Exclusion(column="type"), "neither yes nor no"),
    ]:
        with pytest.raises(InputError, match=cause):
            exclusion_reasons([rule], columns.get, 4, "a.csv")


def test_an_unknown_outcome_is_a_class_only_if_declared():
    with pytest.raises(InputError, match="'Unknown' looks like a missing outcome"):
        encode("benign,malignant,Unknown")
    assert encode("a,b,unknown", classes=["a", "b", "unknown"])[1] == [0, 1, 2]
