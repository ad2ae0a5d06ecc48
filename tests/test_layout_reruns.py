"""A rerun checks that the dataset's layout still fits, and doubts only what is new."""

import pytest
from trees import DOGS_VS_CATS, classes_by_split, follow, layout_of, stop_of, suggestions

from shardbeam.catalog.folders.rerun_checks import Earlier
from shardbeam.catalog.item import Layout

CLASSES, SPLITS = "{label}/**", "{split}/{label}/**"


def made_from(tree, pattern):
    layout = Layout((pattern,), detected=True)
    splits = {s: sorted(c - {None}) for s, c in classes_by_split(tree, layout).items()}
    return Earlier(layout, sorted(set().union(*splits.values())), splits)


@pytest.mark.parametrize(
    ("before", "pattern", "after", "cause"),
    [
        ("cat,dog", CLASSES, "cat,dog val/cat,dog", "'val' holds 'cat', 'dog'"),
        ("cat,dog", CLASSES, "cat,dog val/cat", "'val' holds 'cat'"),
        ("cat,dog", CLASSES, "cat,dog test", "'test' looks like a split"),
        ("cat,dog", CLASSES, "train,val/cat,dog", "'train' holds"),
        ("cat,dog", CLASSES, "train/Cats,Dogs", "'train' looks like a split"),
        ("cat,dog", CLASSES, "data/train,val/cat,dog", "'data' holds"),
        ("cat,dog", CLASSES, "cat,dog backup/cat,dog", "'backup' holds"),
        ("bus,car,train", CLASSES, "train/bus,car,train", "inside the class 'train'"),
        ("train,val/a,b", SPLITS, "a,b", "would become a split"),
        ("train,val/a,b", SPLITS, "a,b/train,val", "would become a split"),
        ("train,val/a,b", SPLITS, "train,val/a,b copy/train,val/a,b", "new split, 'copy'"),
        ("train,val/a,b", SPLITS, "train,val/a,b test/images", "'images' would become"),
        ("train,val/a,b", SPLITS, "train,val,ground_truth/a,b", "masks"),
        ("train,val/a,b", SPLITS, "train,val/images/a,b", "'images' holds"),
        ("data/train,val/a,b", "data/" + SPLITS, "train,val/a,b", "no image fits"),
        (".", "*", "cat,dog", "no image fits"),
    ],
)
def test_a_rerun_stops_where_the_layout_no_longer_fits(before, pattern, after, cause):
    earlier = made_from(before, pattern)
    message = stop_of(after, earlier=earlier)
    assert cause in message.splitlines()[0]
    assert "--overwrite detects the layout afresh" in message
    for suggestion in suggestions(message):
        assert ("--overwrite" in suggestion.options) == (suggestion.patterns != [pattern])
    assert follow(after, message, earlier=earlier)


@pytest.mark.parametrize(
    ("before", "pattern", "after"),
    [
        ("cat,dog", CLASSES, "cat,dog,fox cat/old,older dog/cat"),
        ("cat,dog", CLASSES, "cat,dog cat/train,val"),
        ("cat,dog", CLASSES, "Katze,Hund"),
        ("bus,car", CLASSES, "bus,car,train,test_tube"),
        ("train/a,b", SPLITS, "train,val,holdout/a,b test"),
        ("train,val/a,b", SPLITS, "train,val/a,b,test test/c"),
        ("train,val/a,b", SPLITS, "train,val/x,y"),
        # Trees that would stop a first run.
        ("birds/wren,crow plants/oak,fir", CLASSES, "birds/wren,crow plants/oak,fir fish/cod,eel"),
        ("train2017,val2017,other", CLASSES, "train2017,val2017,other,test2017"),
        ("a,b val/a,b", CLASSES, "a,b,c val/a,b,c"),
        ("ill,well/images,masks", CLASSES, "ill,well,unsure/images,masks"),
        ("train,valid/images", SPLITS, "train,valid,test/images"),
        ("train,val/a copy/train,val/a", SPLITS, "train,val/a,b copy/train,val/a,b"),
        ("a,b/train,val", "{label}/{split}/**", "a,b,c/train,val,test"),
        (DOGS_VS_CATS, "{split}/{label}.*", DOGS_VS_CATS + " test1/4.jpg"),
    ],
)
def test_a_rerun_goes_on(before, pattern, after):
    earlier = made_from(before, pattern)
    assert layout_of(after, earlier=earlier).patterns == (pattern,)
