"""The rules that read splits and classes from folders, or stop."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from trees import (
    DOGS_VS_CATS,
    IN_DOUBT,
    PETS,
    TINY_IMAGENET,
    as_sets,
    classes_by_split,
    expand,
    follow,
    layout_of,
    stop_of,
    suggestions,
)

from shardbeam import ShardbeamError
from shardbeam.catalog.folders.names import is_split_like
from shardbeam.catalog.folders.reader import Earlier
from shardbeam.catalog.item import Layout

CLASSES, SPLITS = "{label}/**", "{split}/{label}/**"


@pytest.mark.parametrize(
    "name", "train VAL Testing dev eval training_set seg_test train2017 trainSet testset".split()
)
def test_split_like(name):
    assert is_split_like(name)


@pytest.mark.parametrize("name", "trains contest valley devil trainer medieval set".split())
def test_not_split_like(name):
    assert not is_split_like(name)


@pytest.mark.parametrize(
    ("tree", "pattern"),
    [
        (".", "*"),
        ("cat", CLASSES),
        ("bus,car,train", CLASSES),
        ("bus,car,train train/old/0.jpg", CLASSES),
        ("valid,invalid", CLASSES),
        ("bullet_train,test_tube,mask,ski_mask,Val_Kilmer", CLASSES),
        ("bullet_train,test_tube,train,cat/images", CLASSES),
        ("photo_booth,picture_frame,gas_mask,a,b,c,d,e,f", CLASSES),
        ("cat/2019,2020 dog .", CLASSES),
        ("cat,dog cat/old,older cat/dog", CLASSES),
        ("cat,dog cat,dog/thumbnails", CLASSES),
        ("cat,dog,fox/images cat/extra", CLASSES),
        ("cat/cat dog/dog", CLASSES),
        ("cat,dog unknown/cars,trees", CLASSES),
        ("with_mask,without_mask,mask_weared_incorrect", CLASSES),
        ("mask,no_mask", CLASSES),
        ("face,face_mask", CLASSES),
        ("hats,masks,shoes", CLASSES),
        ("a,b,c,d,e,f,g,h,i,j,cars cars/gt", CLASSES),
        ("images,slides,tables", CLASSES),
        ("with_mask_images,without_mask_images", CLASSES),
        ("cat_images,dog_images", CLASSES),
        ("猫images,犬images", CLASSES),
        ("label_0,label_1", CLASSES),
        ("photo,sketch", CLASSES),
        ("masked/1_mask.jpg,2_mask.jpg bare", CLASSES),
        ("BACKGROUND_Google,Faces,Faces_easy,airplanes", CLASSES),
        ("train/a,b", SPLITS),
        ("train,test/good", SPLITS),
        ("train,validation/a test", SPLITS),
        ("train/n01,n02 val", SPLITS),
        ("train,val/a,b/images", SPLITS),
        ("train,test/train,bus", SPLITS),
        ("train,val/mask,no_mask", SPLITS),
        ("train,val,holdout/a,b", SPLITS),
        ("training_set,test_set/a single_prediction", SPLITS),
        ("data/train,val/a", "data/" + SPLITS),
        ("data/data/train/a,b .", "data/data/" + SPLITS),
        ("train_test/train,test/a", "train_test/" + SPLITS),
        ("[v1]/train,val/a", "[[]v1]/" + SPLITS),
        ("seg_train/seg_train/a seg_test/seg_test/a seg_pred/seg_pred", "{split}/*/{label}/**"),
        ("seg_train/seg_train/a,b", "{split}/*/{label}/**"),
    ],
)
def test_certain(tree, pattern):
    assert layout_of(tree) == Layout((pattern,), detected=True, certain=True)


@pytest.mark.parametrize(("tree", "cause", "wanted"), IN_DOUBT.values(), ids=IN_DOUBT)
def test_a_stop_names_the_cause_and_offers_the_right_dataset(tree, cause, wanted):
    message = stop_of(tree)
    assert cause in message.splitlines()[0]
    assert as_sets(wanted) in follow(tree, message)


@pytest.mark.parametrize(
    ("name", "wrong"),
    [
        ("Tiny ImageNet", "images"),
        ("Roboflow YOLO", "images"),
        ("chest_xray", "train"),
        ("chest_xray", "chest_xray"),
        ("copy of classes", "flowers"),
        ("split beside classes", "val"),
        ("masks in splits", "masks"),
    ],
)
def test_no_suggestion_makes_a_class_of_a_container(name, wrong):
    tree = IN_DOUBT[name][0]
    datasets = follow(tree, stop_of(tree))
    assert datasets
    assert not any(wrong in classes for splits in datasets for classes in splits.values())


folder_names = st.sampled_from("train val test a b c data images masks".split())


@given(st.lists(st.lists(folder_names, max_size=4), min_size=1, max_size=8))
def test_any_tree_converts_or_stops_with_true_suggestions(folders):
    paths = sorted({"/".join([*folder, "x.jpg"]) for folder in folders})
    try:
        layout = layout_of(paths)
    except ShardbeamError as error:
        follow(paths, str(error))
    else:
        assert classes_by_split(paths, layout)


@pytest.mark.parametrize(
    ("tree", "classes", "pattern"),
    [
        ("cat,dog/2019,2020", "cat dog fox", CLASSES),
        ("images,masks", "images masks", CLASSES),
        ("train,val/images", "images", SPLITS),
        ("train/a,b val/c", "a b c", SPLITS),
        (TINY_IMAGENET, "n1 n2 images", SPLITS),
    ],
)
def test_listing_the_folders_as_classes_settles_it(tree, classes, pattern):
    assert "--classes" in stop_of(tree)
    assert layout_of(tree, classes=classes.split()).patterns == (pattern,)


@pytest.mark.parametrize(
    "tree", ["color,grey/a,b", "a,b/images,masks", "a,b/train,val", "train,val,ground_truth/a,b"]
)
def test_classes_do_not_settle_other_doubts(tree):
    assert "unclear" in stop_of(tree, classes=["a", "b"])


def test_folder_names_cannot_reach_the_shell_or_the_terminal():
    paths = [f"-it's $(x) [1]\x1b[31m\udcff/{name}\x1b/0.jpg" for name in "ab"]
    message = stop_of(paths)
    assert message.replace("\n", "").isprintable()
    layout = layout_of(paths, *suggestions(message)[0].patterns)
    assert not layout.patterns[0].startswith("-")
    assert classes_by_split(paths, layout) == {"train": {"a\x1b", "b\x1b"}}


def test_a_stop_stays_short_however_many_folders_it_is_about():
    assert len(stop_of([f"test_{n}/class{n}/0.jpg" for n in range(500)])) < 1000


def test_a_suggestion_allows_for_its_misplaced_images():
    paths = expand("photos/cat,dog") + [f"photos/{n}.jpg" for n in range(16)]
    first, *_ = (s for s in suggestions(stop_of(paths)) if s.patterns == ["photos/{label}/**"])
    assert first.description.endswith("16 misplaced and rejected")
    assert first.options[2] == "--max-rejected"
    assert 0.8 <= float(first.options[3]) < 0.85


@pytest.mark.parametrize(
    ("tree", "pattern", "cause", "wanted"),
    [
        (
            DOGS_VS_CATS,
            "{split}/{label}.*",
            "in 'test1' a class",
            {"train": "cat dog", "test1": ""},
        ),
        ("a.jpg,b.jpg,c.jpg", "{label}.*", "class of its own", {"train": "a b c"}),
        ("a_1.jpg,a_2.jpg,b_1.jpg,b_2.jpg", "{label}.jpg", "class of its own", {"train": "a b"}),
        (PETS, "{label}_*.jpg", "two ways", {"train": "border_collie border_terrier pug"}),
        (PETS, "{label}_*.jpg", "two ways", {"train": "border pug"}),
        (
            "1_sea_lion.jpg,2_sea_lion.jpg,3_lion.jpg,4_lion.jpg",
            "*_{label}.jpg",
            "two ways",
            {"train": "sea_lion lion"},
        ),
        ("n1-pug,n2-wire-haired", "*-{label}/*", "two ways", {"train": "pug wire-haired"}),
        (TINY_IMAGENET, SPLITS, "'images' the class", {"train": "n1 n2", "val": "", "test": ""}),
    ],
)
def test_a_pattern_in_doubt(tree, pattern, cause, wanted):
    message = stop_of(tree, pattern)
    assert cause in message.splitlines()[0]
    assert as_sets(wanted) in follow(tree, message)
    assert layout_of(tree, pattern, classes=["any"]).patterns == (pattern,)
    for detected in (True, False):
        earlier = Earlier(Layout((pattern,), detected), [], {})
        assert layout_of(tree, pattern, earlier=earlier).patterns == (pattern,)


@pytest.mark.parametrize(
    ("tree", "pattern"),
    [
        ("train,val/cat.0.jpg,cat.1.jpg,dog.0.jpg,dog.1.jpg", "{split}/{label}.*"),
        ("train/a.0.jpg,b.0.jpg,c.0.jpg val/a.1.jpg,b.1.jpg,c.1.jpg", "{split}/{label}.*"),
        ("25_0_1.jpg,25_0_2.jpg,25_1_1.jpg,25_1_2.jpg,30_1_1.jpg", "{label}_*"),
        ("cat_img_1.jpg,cat_img_2.jpg,dog_img_1.jpg,dog_img_2.jpg", "{label}_*"),
        ("cat_xa_1.jpg,cat_yb_2.jpg,dog_zc_1.jpg,dog_wd_2.jpg", "{label}_*"),
        ("a,b,c,d/0.jpg", CLASSES),
        ("001.ak47,002.flag", "*.{label}/*"),
        ("train/a,b val/c", SPLITS),
        ("train,val/images", SPLITS),
    ],
)
def test_a_pattern_beyond_doubt(tree, pattern):
    assert layout_of(tree, pattern) == Layout((pattern,), detected=False)


def test_a_pattern_that_fits_nothing_shows_a_path():
    assert "such as 'a/0.jpg'" in stop_of("a,b", "x/{label}/*.jpg")


def test_a_pattern_other_than_the_datasets_needs_overwrite():
    earlier = Earlier(Layout(("*",), detected=True), [], {"train": []})
    found = suggestions(stop_of(PETS, "{label}_*.jpg", earlier=earlier))
    assert [suggestion.options[-1] for suggestion in found] == ["--overwrite"] * 2
