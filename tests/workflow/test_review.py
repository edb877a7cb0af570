"""A diary that is kept open while people correct it and logs come in."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from promises import assert_as_one_build
from tracks import commuter

import wayfare as wf
from wayfare.core.storage import Saved
from wayfare.diary import table_parts
from wayfare.workflow import review as module
from wayfare.workflow.review import Review


@pytest.fixture(scope="module")
def fixes():
    return pl.concat(commuter(3, user=user).fixes() for user in ("a", "b"))


@pytest.fixture
def saved(fixes, tmp_path):
    wf.build_diary(fixes.filter(pl.col("time").dt.day() < 5)).save(tmp_path / "diary")
    return tmp_path / "diary"


def row(target, id, field, value=None):
    return {"target": target, "id": id, "field": field, "value": value}


def test_threads_and_processes_that_correct_at_once_lose_nothing(saved, tmp_path):
    (tmp_path / "edits.csv").write_text("target,id,field,value\nplace,0,name,Flat\n")
    command = [sys.executable, "-c", "from wayfare.cli import main; main()", "edit", saved, tmp_path / "edits.csv"]
    reviews, stops = [Review(saved), Review(tmp_path)], wf.Diary.load(saved).stops

    def name(stop):
        return reviews[stop["stop_id"] % 2].correct(stop["user_id"], [row("stop", stop["stop_id"], "name", "x")])

    with subprocess.Popen(command) as other, ThreadPoolExecutor(4) as pool:
        made = [id for ids in pool.map(name, stops.to_dicts()) for id in ids]
    after = wf.Diary.load(saved)
    assert other.returncode == 0 and len(set(made)) == stops.height
    assert after.stops["name"].to_list() == ["x"] * stops.height and after.places["name"][0] == "Flat"
    assert all(table.equals(getattr(reviews[0].diary, name)) for name, table in after.small_tables().items())


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([row("stop", 0, "name", "fine"), row("stop", 10_000_000, "name", "b's")], "^There is no stop '10000000'"),
        ([row("person", "b", "confirm", "2024-06-03")], "^There is no person 'b'"),
        ([row("person", "a", "delete")], "wayfare edit"),
    ],
)
def test_nobody_corrects_another_s_rows_and_a_refusal_saves_nothing(saved, rows, message):
    before = sorted(saved.rglob("*"))
    with pytest.raises(wf.InputError, match=message):
        Review(saved).correct("a", rows)
    assert sorted(saved.rglob("*")) == before


@pytest.mark.parametrize("trips", [[0], [0, 2]])
def test_cuts_and_their_undoing_are_saved_with_their_fixes(saved, trips):
    review, before, seen = Review(saved), wf.Diary.load(saved), []
    fixes, rows = before.fixes, [row("trip", trip, "join") for trip in trips]
    expected = wf.edit_diary(before, pl.DataFrame(rows))
    made = review.correct("a", rows, meanwhile=seen.append)
    assert wf.Diary.load(saved).fixes.equals(expected.fixes) and not expected.fixes.equals(fixes)
    assert seen[0].trips.equals(review.of_person("a").trips)
    for correction in reversed(made):
        review.correct("a", [row("correction", correction, "undo")])
    assert wf.Diary.load(saved).fixes.equals(fixes)


def test_a_cut_whose_fixes_cannot_be_written_saves_nothing(saved, monkeypatch):
    def full(*_):
        raise OSError("No space left")

    before = sorted(saved.rglob("*"))
    monkeypatch.setattr("wayfare.diary.fix_store.write_parquet", lambda _, path: "fixes" in str(path.name) and full())
    with pytest.raises(wf.WayfareError, match="No space left"):
        Review(saved).correct("a", [row("trip", 0, "join")])
    assert sorted(saved.rglob("*")) == before


def test_a_correction_made_while_logs_are_added_is_kept(saved, fixes, monkeypatch):
    review, build = Review(saved), module.build_on

    def interrupted(*arguments, **options):
        monkeypatch.setattr(module, "build_on", build)
        Review(saved).correct("a", [row("trip", 0, "name", "First")])
        return build(*arguments, **options)

    monkeypatch.setattr(module, "build_on", interrupted)
    review.append(fixes)
    after = wf.Diary.load(saved)
    assert after.trips["name"][0] == "First" and after.edits.height == 1
    assert_as_one_build(after.replace(trips=after.trips.drop("name")), wf.build_diary(fixes))


@given(st.lists(st.tuples(st.integers(0, 40), st.integers(0, 12), st.integers(0, 12)), max_size=4))
def test_a_table_s_unchanged_parts_are_linked_and_it_reads_back_whole(tmp_path_factory, splices):
    table, earlier, folder = pl.DataFrame({"n": range(40)}), [], tmp_path_factory.mktemp("parts")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(table_parts, "_PART_ROWS", 8)
        for save, (at, removed, added) in enumerate([(0, 0, 0), *splices]):
            new = pl.DataFrame({"n": [-save] * added}, {"n": pl.Int64})
            table = pl.concat([table[:at], new, table[at + removed :]])
            heights = table_parts.write_table(table, folder / str(save), "t", earlier)
            saved = Saved(folder, "diary", {"parts": {"t": heights}}, folder / str(save))
            assert table_parts.read_table(saved, "t").equals(table)
            earlier = table_parts.parts_of(saved, "t", table)
            written = sum(part.rows.height for part in earlier if part.path.stat().st_nlink == 1)
            assert not save or written <= added + 3 * 8
