import functools
import hashlib
import http.server
import io
import tarfile
import threading

import numpy as np
import pytest
from PIL import Image
from scipy.io import savemat

from unknot.experiments import _datasets, _downloads
from unknot.experiments._corruptions import CORRUPTIONS, corrupt
from unknot.experiments._scenarios import load


def noise(*shape):
    return np.random.default_rng(0).integers(0, 256, shape, dtype=np.uint8)


def save_image(path, pixels):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels).save(path)


def write_tar(path, members, mode):
    path.parent.mkdir(exist_ok=True)
    with tarfile.open(path, mode) as archive:
        for name, raw in members.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(raw)
            archive.addfile(entry, io.BytesIO(raw))


def npy(array):
    np.save(buffer := io.BytesIO(), array)
    return buffer.getvalue()


@pytest.fixture
def root(tmp_path, data_dir):
    (tmp_path / "mnist").symlink_to(data_dir / "mnist")
    return tmp_path


def test_mnist_is_shrunk_to_usps_and_labels_start_at_zero(data_dir):
    for dataset in load("mnist-usps", data_dir):
        assert dataset.test.images.shape[1:] == (16, 16)
        lit = dataset.test.images.mean(2).argmax(1) - 3
        assert np.abs(lit - dataset.test.labels).max() <= 1
    np.testing.assert_array_equal(lit, dataset.test.labels)


def test_svhn_calls_zero_ten(root):
    images = noise(3, 32, 32, 3)
    (root / "svhn").mkdir()
    for part in ("train", "test"):
        arrays = {"X": images.transpose(1, 2, 3, 0), "y": np.array([[10], [1], [9]], np.uint8)}
        savemat(root / f"svhn/{part}_32x32.mat", arrays)
    source, target = load("svhn-mnist", root)
    np.testing.assert_array_equal(source.train.images, images)
    assert source.train.labels.tolist() == [0, 1, 9]
    assert target.train.images.shape == (200, 32, 32, 3)


def test_mnist_m_follows_its_label_file(root):
    images = noise(2, 32, 32, 3)
    for part in ("train", "test"):
        for index, image in enumerate(images):
            save_image(root / f"mnist_m/mnist_m_{part}/{index:08}.png", image)
        (root / f"mnist_m/mnist_m_{part}_labels.txt").write_text("00000001.png 7\n00000000.png 2\n")
    _, target = load("mnist-mnistm", root)
    np.testing.assert_array_equal(target.test.images, images[::-1])
    assert target.test.labels.tolist() == [7, 2]


def test_cifar_and_its_corruptions_keep_each_photograph_on_one_side(root):
    images = noise(10, 32, 32, 3)
    raw = b"".join(
        bytes([c]) + image.transpose(2, 0, 1).tobytes() for c, image in enumerate(images)
    )
    names = ("data_batch_1", "data_batch_2", "test_batch")
    batches = {f"cifar-10-batches-bin/{name}.bin": raw for name in names}
    write_tar(root / "cifar10/cifar-10-binary.tar.gz", batches, "w:gz")
    arrays = {"fog": np.tile(images, (5, 1, 1, 1)), "labels": np.tile(np.arange(10), 5)}
    members = {f"CIFAR-10-C/{name}.npy": npy(array) for name, array in arrays.items()}
    write_tar(root / "cifar10_c/CIFAR-10-C.tar", members, "w")

    source, target = load("cifar10c-fog", root)
    np.testing.assert_array_equal(source.test.images, images)
    assert (len(source.train), len(target.train), len(target.test)) == (20, 40, 10)
    assert not set(target.train.labels) & set(target.test.labels)


def test_portraits_split_by_year_across_both_folders(root):
    folder = root / "portraits/faces_aligned_small_mirrored_co_aligned_cropped_cleaned"
    for age in range(20):
        name = f"{'FM'[age % 2]}/{1950 + age}_Ohio_Dayton_Central_0-{age}.png"
        save_image(folder / name, np.full((186, 171), age, np.uint8))
    source, target = load("portraits", root)
    assert source.train.images.shape == (8, 32, 32)
    assert source.train.images.max() < 10 <= target.train.images.min()
    np.testing.assert_array_equal(target.train.labels, target.train.images[:, 0, 0] % 2)


def test_office_home_aligns_classes_that_one_domain_lacks(root):
    folder = root / "office_home/OfficeHomeDataset_10072016"
    for domain, classes in {"Product": ["Bed", "Pen"], "Real World": ["Pen"]}.items():
        for name in classes:
            for index in range(5):
                save_image(folder / f"{domain}/{name}/{index:05}.jpg", noise(30, 50))
    source, target = load("office-home", root)
    assert source.train.images.shape == (8, 224, 224, 3)
    assert target.train.labels.tolist() == [1] * 4


@pytest.mark.parametrize("corruption", CORRUPTIONS)
def test_generated_corruptions_repeat_and_veil_without_erasing(corruption):
    images = noise(20, 32, 32, 3)
    corrupted = corrupt(images, corruption, seed=0)
    np.testing.assert_array_equal(corrupted, corrupt(images, corruption, seed=0))
    assert 0.5 < np.corrcoef(images.ravel(), corrupted.ravel())[0, 1] < 0.97


def test_balancing_evens_out_a_skewed_target(data_dir):
    _, skewed = load("usps-mnist-skewed", data_dir)
    _, balanced = load("usps-mnist-skewed", data_dir, balanced=True)
    assert np.mean(skewed.train.labels < 5) < 0.25
    assert len(set(np.bincount(balanced.train.labels)) - {0}) == 1


@pytest.mark.parametrize(
    ("scenario", "advice"),
    [
        ("svhn-mnist", r"Download http\S+train_32x32.mat and save it as \S+svhn"),
        ("mnist-mnistm", "mnist_m_train_labels.txt is missing. Unpack"),
        ("portraits", "holds F/ and M/"),
        ("office-home", "Product is missing. Get Office-Home"),
    ],
)
def test_missing_data_says_what_to_put_where(scenario, advice, root):
    with pytest.raises(_downloads.MissingDataError, match=advice):
        load(scenario, root)


def test_downloads_are_kept_only_if_their_checksum_is_right(tmp_path, monkeypatch):
    (served := tmp_path / "served").mkdir()
    (served / "good").write_bytes(b"digits")
    (served / "bad").write_bytes(b"tampered")
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=served)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        origin = f"http://127.0.0.1:{server.server_port}/", hashlib.md5(b"digits").hexdigest()
        monkeypatch.setattr(_downloads, "PUBLIC", {"set/good": origin, "set/bad": origin})
        monkeypatch.delenv("UNKNOT_OFFLINE")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        try:
            assert _downloads.fetch(tmp_path, "set/good").read_bytes() == b"digits"
            with pytest.raises(_downloads.MissingDataError, match="checksum is wrong"):
                _downloads.fetch(tmp_path, "set/bad")
        finally:
            server.shutdown()
    assert [path.name for path in (tmp_path / "set").iterdir()] == ["good"]


def test_real_digits_have_the_papers_label_distance(shared):
    mnist, usps = _datasets.mnist(shared / "data"), _datasets.usps(shared / "data")
    with np.load(shared / "data/usps/usps.npz") as independent:
        np.testing.assert_array_equal(usps.test.images, independent["x_test"])
    p, q = (np.bincount(d.train.labels) / len(d.train) for d in (mnist, usps))
    assert np.abs(p - q).sum() / 2**0.5 == pytest.approx(0.13, abs=0.005)
