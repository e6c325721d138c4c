import pytest


def test_a_change_recomputes_just_what_it_affects(study):
    study.providers["b"] = {"type": "probe", "gain": 2}
    assert "Note on 6 cases: Scaled." in study.extract()
    assert len(study.calls) == 12
    first = study.stored()

    assert "6 from the cache" in study.extract()
    assert (study.calls, study.stored()) == ([], first)

    study.draw_mask("c1_mask.png", 9)
    study.rows["c2"]["label"] = "1"  # no provider reads it
    study.extract()
    assert study.calls == ["a c1", "b c1"]
    assert study.column("a.mean")["c1"] != study.truth["c1"]

    study.providers["b"]["gain"] = 3
    study.extract()
    assert study.calls == [f"b {case}" for case in study.rows]
    assert study.column("b.mean")["c0"] == pytest.approx(3 * study.truth["c0"])


def test_a_cell_that_a_provider_reads_unannounced_is_part_of_the_key(study):
    study.rows["c0"]["offset"] = "1"
    study.extract()
    study.rows["c3"]["offset"] = "10"
    study.extract()
    assert study.calls == ["a c3"]
    assert study.column("a.mean")["c3"] == pytest.approx(study.truth["c3"] + 10)


def test_new_weights_upstream_reach_the_provider_downstream(study):
    study.providers = {
        "b": {"type": "probe", "image": "a.scaled"},
        "a": {"type": "probe", "weights": "w.txt"},
    }
    for weight, gain in [(2, 1), (5, 1), (5, 2)]:
        (study.folder / "w.txt").write_text(str(weight))
        study.providers["b"]["gain"] = gain
        study.extract()
        assert study.column("b.mean") == pytest.approx({c: weight * gain * v for c, v in study.truth.items()})


def test_changed_code_is_not_served_from_the_cache(study, probe_site):
    study.extract()
    with (probe_site / "probe_provider.py").open("a") as source:
        source.write("# edited\n")
    study.extract()
    assert len(study.calls) == 6


def test_a_new_version_of_a_providers_library_is_recorded_and_recomputes(study):
    (record := study.folder / "probe_engine-1.dist-info").mkdir()
    for version in "1.0", "1.1":
        (record / "METADATA").write_text(f"Name: probe-engine\nVersion: {version}\n")
        study.extract()
        assert len(study.calls) == 6 and f'"probe-engine": "{version}"'.encode() in study.stored()[1]


def test_a_damaged_entry_is_computed_again(study):
    study.extract()
    first, entry = study.stored(), next((study.folder / "features.cache").glob("*.zip"))
    entry.write_bytes(entry.read_bytes().replace(b'"mean": 1', b'"mean": 2').replace(b'"notes"', b'"nodes"'))
    study.extract()
    assert (len(study.calls), study.stored()) == (1, first)
