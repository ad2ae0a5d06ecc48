"""The survey of a listing stays small, and is the same however the listing is divided."""

import pickle
from unittest import mock

import pytest
from hypothesis import given
from hypothesis import strategies as st
from trees import layout_of, listing_of, stop_of, suggestions

from shardbeam.catalog.folders.reader import Hints, Survey
from shardbeam.catalog.folders.samples import FlatNameSample, FolderSample, NameSample

folder_names = st.sampled_from(["train", "images", "a", "b"])
file_names = st.sampled_from(["1.jpg", "a_1.jpg", "a_2.jpg", "a_b_1.jpg", "\udcff_1.jpg"])
paths = st.builds(
    lambda folders, name: "/".join([*folders, name]), st.lists(folder_names, max_size=4), file_names
)


@given(
    st.dictionaries(paths, st.integers(0, 3), max_size=30),
    st.permutations(range(4)),
    st.sampled_from([2, 6, 12, 1000]),
    st.sampled_from([Hints(), Hints(("**/{label}_*",))]),
)
def test_any_order_and_batching(batch_of_path, order, limit, hints):
    def survey(*batches):
        chosen = [path for path, batch in batch_of_path.items() if batch in batches]
        return pickle.loads(pickle.dumps(Survey.of(listing_of(chosen), hints)))

    with (
        mock.patch.object(FolderSample, "LIMIT", limit),
        mock.patch.object(NameSample, "LIMIT", limit),
        mock.patch.object(FlatNameSample, "LIMIT", limit),
    ):
        left, right = Survey(), survey(order[2])
        left.update(survey(order[0]))
        left.update(survey(order[1]))
        right.update(survey(order[3]))
        left.update(right)
        assert left == survey(0, 1, 2, 3)
    for sample in (left.folders, left.flat_names, left.labelled_names):
        assert len(sample.groups) <= limit


@pytest.fixture
def small_samples(monkeypatch):
    monkeypatch.setattr(FolderSample, "LIMIT", 20)


def test_more_classes_than_the_sample_holds(small_samples):
    tree = [f"train/{n}/0.jpg" for n in range(100)] + [f"val/{n}/0.jpg" for n in range(40, 60)]
    assert layout_of(tree).patterns == ("{split}/{label}/**",)
    assert layout_of([f"{n}/0.jpg" for n in range(100)]).patterns == ("{label}/**",)
    wrapped = [f"data/{path}" for path in tree]
    assert layout_of(wrapped).patterns == ("data/{split}/{label}/**",)


def test_a_count_from_part_of_the_folders_says_so(small_samples):
    message = stop_of([f"{top}/{top}{n}/0.jpg" for top in "ab" for n in range(100)])
    deeper, *_, as_named = suggestions(message)
    assert deeper.description.startswith("at least ")
    assert as_named.description.startswith("2 classes")
