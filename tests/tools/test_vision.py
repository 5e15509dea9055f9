"""imrc.vision, with a function in place of the network. IMRC_TEST_VISION=1 adds the real one."""

import os
import sys

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

from imrc.vision import ImageSet, embed, read_folder, read_table, rising_noise

real_network = pytest.mark.skipif(
    not os.environ.get("IMRC_TEST_VISION"), reason="set IMRC_TEST_VISION=1 to download ResNet-18"
)


def pixels(images):
    return [np.ravel(image) for image in images]


def run(images, **options):
    return embed(images, **{"model": pixels, "progress": False} | options)


def draw(folder, *names, size=2):
    """Grey squares whose shade is their position in `names`."""
    for shade, name in enumerate(names):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        Image.new("L", (size, size), shade).save(folder / name, "PNG")
    return folder


def table(folder, text, encoding="utf-8"):
    (folder / "labels.csv").write_bytes(text.encode(encoding))
    return folder / "labels.csv"


def test_a_folder_gives_rows_classes_and_tasks(tmp_path):
    draw(tmp_path, "10/cat/a.png", "10/dog/more/b.JPG", "9/cat/c.png", "9/cat/._c.png", "9/x.txt")
    (tmp_path / "9/cat/loop").symlink_to(tmp_path)
    result = run(read_folder(tmp_path), batch_size=2)
    assert result.X[:, 0].tolist() == [0, 1, 2]
    assert result.y.tolist() == ["cat", "dog", "cat"]
    assert result.task.tolist() == [10, 10, 9]
    assert_array_equal(run(tmp_path).X, result.X)


def test_named_tasks_need_an_order(tmp_path):
    draw(tmp_path, "bus/real/a.png", "bus/clipart/b.png", "cow/real/c.png")
    with pytest.raises(ValueError, match=r"'clipart' has no known place in time.*order="):
        read_folder(tmp_path, layout="class/task")
    with pytest.raises(ValueError, match="'clipart' is not in order"):
        read_folder(tmp_path, layout="class/task", order=["real"])
    images = read_folder(tmp_path, layout="class/task", order=["real", "clipart"], classes=["bus"])
    assert [path.name for path in images.paths] == ["b.png", "a.png"]
    assert images.task.tolist() == [1, 0]


def test_images_outside_the_layout_are_named(tmp_path):
    with pytest.raises(ValueError, match=r"not laid out as task/class/image.*a\.png"):
        read_folder(draw(tmp_path, "cat/a.png"))
    with pytest.warns(UserWarning, match=r"left out 1 image.*a\.png"):
        assert len(read_folder(draw(tmp_path, "1/cat/b.png"))) == 1


@pytest.mark.parametrize(
    "text",
    [
        "path,label,task\nin/é.png,1,2020-01\nb.png,0,2020-03\n",
        '\ufeffTask; Path ;Label;\r\n2020-01;in\\é.png;1;\r\n;;;\r\n2020-03;"b.png"; 0;\r\n',
        "Photos\n\npath\tnote\tlabel\ttask\nin/é.png\ta, b\t1\t2020-01\nb.png\t\t0\t2020-03",
    ],
)
def test_a_table_is_read_as_people_save_it(tmp_path, text):
    images = read_table(table(tmp_path, text))
    assert images.paths == (tmp_path / "in/é.png", tmp_path / "b.png")
    assert images.y.tolist() == [1, 0]
    assert np.diff(images.task) == np.timedelta64(2, "M")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("file,label,task\na.png,x,1", "no column 'path'.*; it has 'file'"),
        ("path,label,task\n", "no rows"),
        ("path,label,task\na.png,x,1\nb.png,,1", "row 3: the label is missing"),
        ("path,label,task\na.png,x", "row 2: the task is missing"),
        ("path,label,task\na,b.png,x,1", "row 2 has 4 cells"),
        ("path,label,task\na.png,x,2020-02-01\nb.png,x,01/02/2020", "row 3: the task '01/02"),
    ],
)
def test_a_bad_table_is_explained(tmp_path, text, message):
    with pytest.raises(ValueError, match=message):
        read_table(table(tmp_path, text, "cp1252"))


@pytest.mark.parametrize(("saved", "given"), [("utf-16", None), ("cp1252", "cp1252")])
def test_a_table_in_another_encoding(tmp_path, saved, given):
    file = table(tmp_path, "path,label,task\né.png,x,1", saved)
    assert read_table(file, encoding=given).paths == (tmp_path / "é.png",)


def test_unreadable_images_are_named_and_the_rest_stay_aligned(tmp_path):
    names = ["a.png", "cut.png", "b.png", "text.png", "gone.png", "strip.png", "c.png"]
    draw(tmp_path, *names)
    (tmp_path / "cut.png").write_bytes((tmp_path / "a.png").read_bytes()[:43])
    (tmp_path / "text.png").write_text("not an image")
    (tmp_path / "gone.png").unlink()
    Image.new("L", (1, 500)).save(tmp_path / "strip.png")
    images = ImageSet([tmp_path / name for name in names], names, range(7))
    with pytest.warns(UserWarning, match=r"(?s)4 of 7.*cut.png.*text.png.*gone.png.*strip.png"):
        result = run(images, batch_size=2)
    assert result.X[:, 0].tolist() == result.task.tolist() == [0, 2, 6]
    assert result.y.tolist() == [path.name for path in result.paths]
    assert len(result.skipped) == 4
    with pytest.raises(ValueError, match="no image could be read"):
        run(list(result.skipped))


def test_depth_transparency_and_rotation_are_honoured(tmp_path):
    Image.fromarray(np.array([[100 * 257, 0]], dtype=np.uint16)).save(tmp_path / "1.png")
    Image.fromarray(np.array([[[100, 255], [0, 0]]], dtype=np.uint8)).save(tmp_path / "2.png")
    upside_down = Image.Exif()
    upside_down[0x0112] = 3
    Image.fromarray(np.array([[100, 0]], dtype=np.uint8)).save(tmp_path / "3.png", exif=upside_down)
    assert run(tmp_path).X[:, ::3].tolist() == [[100, 0], [100, 255], [0, 100]]


@pytest.mark.parametrize(
    "values",
    [
        np.array([[0, 100 * 257, 65535]], np.uint16),
        np.array([[0, 100 * 257, 65535]], np.int32),
        np.array([[0, 100 / 255, 1]], np.float32),
    ],
)
def test_a_deep_tiff_gives_its_picture(tmp_path, values):
    Image.fromarray(values).save(tmp_path / "a.tif")
    assert run(tmp_path).X[:, ::3].tolist() == [[0, 100, 255]]


def test_all_images_of_one_type_share_a_scale(tmp_path):
    for name, brightest in (("a", 250), ("b", 260)):
        Image.fromarray(np.array([[0, brightest]], np.uint16)).save(tmp_path / f"{name}.tif")
    assert run(tmp_path).X[:, ::3].tolist() == [[0, 1], [0, 1]]


def test_an_image_set_takes_labels_and_tasks_as_the_estimators_do():
    with pytest.raises(ValueError, match="y is missing or not finite in row 1"):
        ImageSet(["a", "b"], pd.Series(["cat", np.nan]))
    seasons = pd.Categorical(["winter", "spring"], ["winter", "spring"], ordered=True)
    assert ImageSet(["a", "b"], task=seasons).task.tolist() == [0, 1]


def test_floats_of_no_known_range_are_named(tmp_path):
    Image.fromarray(np.array([[-3, 900]], np.float32)).save(tmp_path / "a.tif")
    with pytest.raises(ValueError, match="from -3 to 900"):
        run(tmp_path)


def test_a_heic_file_names_its_decoder(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "pillow_heif", None)
    (draw(tmp_path, "a.png") / "b.HEIC").write_bytes(b"\0\0\0\x18ftypheic\0\0\0\0mif1heic")
    with pytest.warns(UserWarning, match="b.HEIC.*pip install pillow-heif"):
        assert len(run(tmp_path).X) == 1


def test_noise_rises_over_balanced_tasks(tmp_path):
    draw(tmp_path, *(f"{c}/{i}.png" for c in "ab" for i in range(6)), size=30)
    clean = read_folder(tmp_path, layout="class")
    noisy = rising_noise(clean, n_tasks=3, max_noise=0.4)
    assert np.bincount(noisy.task[noisy.y == "a"]).tolist() == [2, 2, 2]
    X = run(noisy).X
    assert_allclose(np.mean(run(clean).X != X, axis=1), 0.2 * noisy.task, rtol=0, atol=0.04)
    assert_array_equal(run(noisy, batch_size=5).X, X)


def test_progress_is_shown(tmp_path, capsys):
    embed(draw(tmp_path, "a.png", "b.png"), model=pixels)
    assert "2/2" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"batch_size": 0}, ValueError, "batch_size"),
        ({"model": lambda images: [1.0]}, ValueError, "one row for each"),
        ({"model": "./absent"}, FileNotFoundError, "model folder"),
        ({"model": "timm/resnet18.a1_in1k"}, ImportError, r"imrc-learn\[vision\]"),
    ],
)
def test_bad_arguments_are_named(tmp_path, monkeypatch, options, error, message):
    monkeypatch.setitem(sys.modules, "timm", None)
    with pytest.raises(error, match=message):
        run(draw(tmp_path, "a.png"), **options)


@real_network
def test_resnet_embeddings_are_what_its_classifier_reads(tmp_path):
    import timm
    from huggingface_hub import hf_hub_download
    from sklearn.datasets import load_sample_images

    photos = sorted(load_sample_images().filenames)
    X = embed(photos).X
    assert X.shape == (2, 512)
    head = timm.create_model("resnet18.a1_in1k", pretrained=True).fc.state_dict()
    guesses = np.argsort(X @ head["weight"].numpy().T + head["bias"].numpy())[:, -5:]
    palace, daisy = 698, 985
    assert palace in guesses[0]
    assert daisy in guesses[1]

    for name in ("config.json", "model.safetensors"):
        hf_hub_download("timm/resnet18.a1_in1k", name, local_dir=tmp_path / "my model")
    local = embed(photos, model=tmp_path / "my model", batch_size=1)
    assert_allclose(local.X, X, rtol=0, atol=1e-4)
