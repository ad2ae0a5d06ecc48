"""Source trees in a short notation, and what the folder reader makes of them without any files.

`train,val/cat,dog test` stands for five folders, each with `0.jpg` and `1.jpg`. A path that ends
in an extension is one file, and `.` is the root.
"""

import itertools
import re
import shlex
from typing import NamedTuple

import pytest

from shardbeam import ShardbeamError
from shardbeam.batch import Batch
from shardbeam.catalog.classes import sort_classes
from shardbeam.catalog.folders.reader import Hints, Survey, choose_layout, read_items
from shardbeam.catalog.listing import Listing
from shardbeam.io.store import File

PETS = ",".join(f"{b}_{n}.jpg" for b in ("border_collie", "border_terrier", "pug") for n in (1, 2))
DOGS_VS_CATS = "train/cat.0.jpg,cat.1.jpg,dog.0.jpg,dog.1.jpg test1/1.jpg,2.jpg,3.jpg"
TINY_IMAGENET = "train/n1,n2/images val,test/images"
PLACES = "a/airfield,alley a/arena/hockey,rodeo b/bar,barn z/zen"
OMNIGLOT = "images_background/A,B/c1,c2 images_evaluation/C,D/c1,c2"


def expand(tree):
    paths = []
    for word in tree.split():
        for parts in itertools.product(*(level.split(",") for level in word.split("/"))):
            path = "/".join(parts)
            is_file = path.endswith((".jpg", ".png"))
            paths += [path] if is_file else [f"{path}/{n}.jpg".removeprefix("./") for n in (0, 1)]
    return paths


def listing_of(tree):
    paths = expand(tree) if isinstance(tree, str) else tree
    return Listing(Batch(File(path, 1, "") for path in paths))


def layout_of(tree, *patterns, classes=None, earlier=None):
    hints = Hints(patterns or None, classes)
    return choose_layout(Survey.of(listing_of(tree), hints), "SOURCE", hints, earlier)


def stop_of(tree, *patterns, **options):
    with pytest.raises(ShardbeamError) as caught:
        layout_of(tree, *patterns, **options)
    return str(caught.value)


def classes_by_split(tree, layout):
    """An unlabelled split has the class None."""
    splits = {}
    for item in read_items(listing_of(tree), layout).items:
        if not item.rejected:
            splits.setdefault(item.split or "train", set()).add(item.label)
    return splits


class Suggestion(NamedTuple):
    description: str
    options: list[str]

    @property
    def patterns(self):
        return [value for name, value in itertools.pairwise(self.options) if name == "--pattern"]


def suggestions(message):
    pairs = re.findall(
        r"^  If .*?: ((?:no classes|at least|[\d,]+ class).*)\n    (.*)", message, re.M
    )
    assert len(pairs) == len(re.findall(r"^ +--", message, re.M))
    return [Suggestion(description, shlex.split(options)) for description, options in pairs]


def assert_describes(description, classes, splits):
    """`classes` are in the order of their ids; `splits` says whether each has labels."""
    about_classes, about_splits = description.split("; ")[:2]
    names = ", ".join(map(repr, classes[:3])) + (", ..." if len(classes) > 3 else "")
    noun = "class" if len(classes) == 1 else "classes"
    assert about_classes == (f"{len(classes)} {noun} ({names})" if classes else "no classes")
    if about_splits == "no split folders":
        assert list(splits) == ["train"]
    else:
        marks = {name: "" if splits[name] or not classes else " (unlabelled)" for name in splits}
        assert about_splits == "splits " + ", ".join(repr(s) + marks[s] for s in sorted(splits))


def follow(tree, message, earlier=None):
    """The datasets that the suggestions give, once each is seen to be as described."""
    datasets = []
    for suggestion in suggestions(message):
        kept = None if "--overwrite" in suggestion.options else earlier
        splits = classes_by_split(tree, layout_of(tree, *suggestion.patterns, earlier=kept))
        splits = {name: classes - {None} for name, classes in splits.items()}
        assert_describes(
            suggestion.description, sort_classes(set().union(*splits.values())), splits
        )
        datasets.append(splits)
    return datasets


def as_sets(splits):
    return {name: set(classes.split()) for name, classes in splits.items()}


# For each tree in doubt: words of the cause, and the classes in each split that one of the
# suggestions must give.
IN_DOUBT = {
    "Places365": (PLACES, "several subfolders", {"train": "airfield alley arena bar barn zen"}),
    "Places365, two levels": (
        "train/a/alley train/a/arena/hockey,rodeo train/b/bar,barn val",
        "several subfolders",
        {"train": "a/alley a/arena/hockey a/arena/rodeo b/bar b/barn", "val": ""},
    ),
    "Places365, sorted val": (
        "train/a/airfield,alley train/b/bar,barn val/airfield,alley,bar",
        "shares no class",
        {"train": "airfield alley bar barn", "val": "airfield alley bar"},
    ),
    "iNaturalist": ("birds/wren,crow plants/oak,fir", "subfolders", {"train": "wren crow oak fir"}),
    "Omniglot": (
        OMNIGLOT,
        "several subfolders",
        {"images_background": "A/c1 A/c2 B/c1 B/c2", "images_evaluation": "C/c1 C/c2 D/c1 D/c2"},
    ),
    "PlantVillage": (
        "color,grayscale,segmented/apple,corn",
        "same folders",
        {"train": "apple corn"},
    ),
    "Office-31": (
        "amazon,dslr/images/mug,pen",
        "same folders",
        {"amazon": "mug pen", "dslr": "mug pen"},
    ),
    "PACS": (
        "cartoon,photo/dog,house",
        "same folders",
        {"cartoon": "dog house", "photo": "dog house"},
    ),
    "folds": ("fold1,fold2/cat,dog", "same folders", {"fold1": "cat dog", "fold2": "cat dog"}),
    "folds of splits": ("f1,f2/train,val/a,b", "splits inside", {"train": "a b", "val": "a b"}),
    "COCO": (
        "train2017,val2017,unlabeled2017",
        "splits or classes",
        {"train2017": "", "val2017": "", "unlabeled2017": ""},
    ),
    "SVHN": ("train,extra", "splits or classes", {"train": "", "extra": ""}),
    "Stanford Cars": (
        "cars_train,cars_test,devkit",
        "splits or",
        {"train": "cars_train cars_test devkit"},
    ),
    "flat test beside classes": ("cat,dog,test", "splits or classes", {"train": "cat dog"}),
    "VOC": ("VOC2012/JPEGImages,SegmentationClass,SegmentationObject", "masks", {"train": ""}),
    "image and label": ("image,label", "masks", {"train": ""}),
    "masks beside loose images": (". masks", "masks", {"train": ""}),
    "masks in splits": ("train,val/images,masks", "masks", {"train": "", "val": ""}),
    "masks in classes": ("ill,well/images,masks", "masks", {"train": "ill well"}),
    "masks below classes": ("ill,well ill,well/masks", "masks", {"train": "ill well"}),
    "BUSI": ("ill,well/1.png,1_mask.png,2.png,2_mask.png", "masks", {"train": "ill well"}),
    "LEVIR-CD": ("train,val/A,B,label", "masks", {"train": "A B", "val": "A B"}),
    "scans and masks": ("scans,masks", "masks", {"train": "scans"}),
    "colour and depth": ("rgb,depth", "masks", {"train": ""}),
    "images beside a logo": ("images/2.jpg,3.jpg images docs/0.png", "nearly all", {"train": ""}),
    "copy of loose images": (". backup", "lie loose", {"train": ""}),
    "CamVid": ("train,trainannot,val,valannot", "masks", {"train": "", "val": ""}),
    "Carvana": ("train,train_masks,test", "masks", {"train": "", "test": ""}),
    "Cityscapes": (
        "leftImg8bit,gtFine/train,val/bonn,ulm",
        "masks",
        {"train": "bonn ulm", "val": "bonn ulm"},
    ),
    "CUB": ("CUB/images,segmentations/001.a,002.b", "masks", {"train": "001.a 002.b"}),
    "MVTec": (
        "bottle,cable/train/good bottle,cable/test/good,bent bottle,cable/ground_truth/bent",
        "masks",
        {"train": "good", "test": "good bent"},
    ),
    "one MVTec category": (
        "train/good test/good,bent ground_truth/bent",
        "masks",
        {"train": "good", "test": "good bent"},
    ),
    "Roboflow YOLO": ("train,valid/images", "only class", {"train": "", "valid": ""}),
    "Ultralytics YOLO": ("images/train,val", "splits or classes", {"train": "", "val": ""}),
    "a name like an exclusion": ("!new/images", "only class", {"train": ""}),
    "CelebA": ("img_align_celeba", "only class", {"train": ""}),
    "numbered parts": ("images_001,images_002/images", "not named as classes", {"train": ""}),
    "Tiny ImageNet": (TINY_IMAGENET, "shares no class", {"train": "n1 n2", "val": "", "test": ""}),
    "Dogs vs. Cats": (DOGS_VS_CATS, "splits or classes", {"train": "cat dog", "test1": ""}),
    "Oxford Pets": (
        f"images/{PETS} annotations/trimaps",
        "masks",
        {"train": "border_collie border_terrier pug"},
    ),
    "chest_xray": (
        "chest_xray/train,val/ill,well chest_xray/chest_xray/train,val/ill,well",
        "nested copy",
        {"train": "ill well", "val": "ill well"},
    ),
    "copy of classes": ("rose,tulip flowers/rose,tulip", "nested copy", {"train": "rose tulip"}),
    "copy inside a split": (
        "train,val/a,b train/train/a,b",
        "nested copy",
        {"train": "a b", "val": "a b"},
    ),
    "split beside classes": ("a,b val/a,b", "its own classes", {"train": "a b", "val": "a b"}),
    "originals beside splits": ("train,val,data/a,b", "could not", {"train": "a b", "val": "a b"}),
    "Food-101": ("food-101/images/pie,soup", "only class", {"train": "pie soup"}),
    "EuroSAT": ("2750/Forest,River", "only class", {"train": "Forest River"}),
    "wrapper beside a logo": ("Pets/a,b,c,d docs/logo.png", "subfolders", {"train": "a b c d"}),
    "GTSRB": (
        "Final_Training/Images/0,1 Final_Test/Images",
        "only class",
        {"Final_Training": "0 1", "Final_Test": ""},
    ),
    "GTSRB on Kaggle": ("Train/0,1 Test Meta", "could not", {"Train": "0 1", "Test": ""}),
    "one split unpacked twice": (
        "train/train/a,b test/a,b",
        "no class",
        {"train": "a b", "test": "a b"},
    ),
    "unknown as a class": ("train/a,b test/unknown", "no class", {"train": "a b", "test": ""}),
    "splits in classes": (
        "cat,dog/train,val",
        "splits inside",
        {"train": "cat dog", "val": "cat dog"},
    ),
    "splits in one class": ("cat/train,val", "splits or classes", {"train": "cat", "val": "cat"}),
    "splits beside docs": ("data/train,val/a docs", "lies beside", {"train": "a", "val": "a"}),
    "a class named train": ("bus,car train/steam", "could not", {"train": "bus car train"}),
    "loose images and a folder": (". old/0.jpg", "lie loose", {"train": ""}),
}
