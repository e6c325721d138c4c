import pytest

from radiopipe import InputError, limits
from radiopipe.files import atomic_path, output_folder, read_json, safe_name


def publish(folder, *names):
    with output_folder(folder) as draft:
        for name in names:
            (draft / name).write_text(name)


def visible(folder):
    return sorted(path.name for path in folder.iterdir() if not path.name.startswith(".radiopipe"))


def test_new_results_replace_old_ones_whole(tmp_path):
    publish(tmp_path, "a", "b")
    publish(tmp_path, "b", "c")
    assert visible(tmp_path) == ["b", "c"]


def test_a_folder_with_other_files_is_left_alone(tmp_path):
    publish(tmp_path, "a")
    (tmp_path / "thesis.docx").write_text("years of work")
    with pytest.raises(InputError, match=r"thesis\.docx"):
        publish(tmp_path, "b")
    assert visible(tmp_path) == ["a", "thesis.docx"]


def test_a_failed_write_keeps_what_was_there(tmp_path):
    publish(tmp_path, "a")
    with (
        pytest.raises(ZeroDivisionError),
        output_folder(tmp_path) as folder,
        atomic_path(tmp_path / "a") as file,
    ):
        (folder / "b").write_text("half")
        file.write_text("half")
        raise ZeroDivisionError
    assert visible(tmp_path) == ["a"]
    assert (tmp_path / "a").read_text() == "a"


@pytest.mark.parametrize(
    ("text", "cause"), [('{"format_version": 99}', "newer"), ("{", "damaged"), ("[]", "damaged")]
)
def test_unreadable_json_is_explained(tmp_path, text, cause):
    (tmp_path / "a.json").write_text(text)
    with pytest.raises(InputError, match=cause):
        read_json(tmp_path / "a.json")


def test_file_names_stay_inside_their_folder_and_apart():
    names = [safe_name(text) for text in ("../a", "..\\a", "___a", "x" * 300)]
    assert len(set(names)) == 4
    assert all(len(name) < 100 and not set(name) & set("./\\") for name in names)


@pytest.mark.parametrize(
    ("membership", "file"),
    [("0::/job/step", "job/memory.max"), ("4:memory:/job", "memory/job/memory.limit_in_bytes")],
)
def test_container_memory_limits_are_found(tmp_path, membership, file):
    for name, text in {"proc/self/cgroup": membership, f"sys/fs/cgroup/{file}": "3000\n"}.items():
        (tmp_path / name).parent.mkdir(parents=True)
        (tmp_path / name).write_text(text)
    assert limits.control_group_limits(tmp_path) == [3000]
