import pytest
from hypothesis import given
from hypothesis import strategies as st

from radiopipe import InputError
from radiopipe.study.pipeline import Pipeline, load_pipeline, shipped_pipelines


@pytest.mark.parametrize("name", shipped_pipelines())
def test_shipped_pipelines_are_valid(name):
    pipeline = load_pipeline(name)
    assert [provider.name for provider in pipeline.build_providers()] == list(pipeline.providers)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("modle: {}", "unknown setting 'modle'. Did you mean 'model'"),
        ("model: {max_featurs: 5}", "model: unknown setting 'max_featurs'. Did you mean 'max_features'"),
        ("evaluation: {folds: 1}", "evaluation.folds: Input should be greater"),
        ("providers: {a: {type: radiomix}}", "Did you mean 'radiomics'"),
        ("providers: {a: {type: clinical, colums: [x]}}", "providers.a: unknown setting 'colums'"),
        ("providers: {a: {type: clinical}}", "providers.a: columns: Field required"),
        ("providers: {a.b: {type: radiomics}}", "cannot name a provider"),
        ("providers: {texture: {type: radiomics}}\nfeature_sets: {a: [textur]}", "Did you mean 'texture'"),
        ("outcome:\n  cut: > 2\n", "line 2: not valid YAML"),
        ("seed: 1\nseed: 2", "line 2.*duplicate key"),
        ("- a", "expected settings"),
    ],
)
def test_faults_name_the_file_the_place_and_the_fix(tmp_path, text, message):
    (tmp_path / "study.yaml").write_text(text)
    with pytest.raises(InputError, match=rf"study\.yaml.*{message}"):
        load_pipeline(tmp_path / "study.yaml").build_providers()


def test_keys_and_keywords_take_any_letter_case():
    typed = load_pipeline(
        {"Model": {"c": 1, "Classifier": ["LDA", "svm"]}, "providers": {"a": {"type": "Kinetics"}}}
    )
    assert (typed.model.C, typed.model.classifier) == (1, ["lda", "svm"])
    assert typed.providers == {"a": {"type": "kinetics"}}


def test_a_mistyped_name_suggests_a_shipped_one():
    with pytest.raises(InputError, match="Did you mean 'dce-aln-burden'"):
        load_pipeline("dce-aln-burdn")


@pytest.mark.parametrize("codec", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_from_notepad(tmp_path, codec):
    (tmp_path / "a.yaml").write_bytes("model:\r\nreport:\r\n  title: Étude\r\n".encode(codec))
    assert load_pipeline(tmp_path / "a.yaml").report.title == "Étude"


names = st.sampled_from(
    [
        *Pipeline.model_fields,
        "type",
        "radiomics",
        "kinetics",
        "clinical",
        "columns",
        "cut",
        "params",
        "setting",
        "C",
    ]
)
documents = st.recursive(
    st.none() | st.booleans() | st.integers(-2, 20) | st.floats() | names,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(names | st.integers(0, 1), inner, max_size=3),
    max_leaves=8,
)


@given(st.dictionaries(names, documents, max_size=2))
def test_any_document_loads_or_gets_a_clear_error(document):
    try:
        assert load_pipeline(document).build_providers()
    except InputError as error:
        assert str(error).startswith("pipeline")
