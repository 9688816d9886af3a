"""Tiny models with random weights, in folders, beside ``transformers`` called by hand."""

import json
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
import transformers
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from safetensors.torch import load_file, save_file
from sentence_transformers import SentenceTransformer
from sentence_transformers.sentence_transformer.modules import Normalize, Pooling, Transformer

import unknot
from unknot._errors import TruncationWarning
from unknot.deep import Encoder
from unknot.deep.encoders._images import ImageModel
from unknot.deep.encoders._texts import TextModel

SENTENCES = Path(__file__).parents[1] / "samples/format-2/encoders/sentences"
TINY = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
WORDS = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "good", "bad", "very"]


@pytest.fixture(autouse=True)
def _own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("UNKNOT_CACHE", str(tmp_path / "cache"))


@pytest.fixture
def photographs(tmp_path):
    rng = np.random.default_rng(0)
    paths = [tmp_path / f"{n}.png" for n in range(6)]
    for n, path in enumerate(paths):
        Image.fromarray(rng.integers(256, size=(40 + n, 50, 3), dtype=np.uint8)).save(path)
    return paths


@pytest.fixture
def text_model(tmp_path):
    folder = tmp_path / "text"
    config = transformers.BertConfig(vocab_size=8, intermediate_size=16, **TINY)
    transformers.BertModel(config).save_pretrained(folder)
    (folder / "vocab.txt").write_text("\n".join(WORDS))
    return folder


def test_images_get_the_models_own_preprocessing_and_trained_pooling(image_model, photographs):
    images = [Image.open(path).convert("RGB") for path in photographs]
    pixels = transformers.AutoImageProcessor.from_pretrained(image_model)(
        images, return_tensors="pt"
    )
    # A classifier's checkpoint has no pooler, so AutoModel would make up a random one.
    classifier = transformers.ViTForImageClassification.from_pretrained(image_model)
    wanted = classifier.vit(**pixels).last_hidden_state[:, 0].detach()
    encoder = Encoder(image_model, batch_size=4, cache=False).fit()
    arrays = [np.asarray(image) for image in images]
    names = pd.DataFrame({"path": map(str, photographs)}, index=range(5, 11))
    for X in (photographs, images, arrays, [a / 255 for a in arrays], names, names["path"]):
        assert_allclose(encoder.transform(X), wanted, atol=1e-5)
    assert len(encoder.get_feature_names_out()) == 16
    smaller = Encoder(image_model, image_size=16).fit_transform(photographs)
    assert np.abs(smaller - wanted.numpy()).max() > 1e-3


@pytest.mark.parametrize("pooling", [None, "cls", "max", "lasttoken"])
def test_texts_are_pooled_as_the_model_says(text_model, pooling, tmp_path):
    if pooling:
        modules = [Transformer(str(text_model)), Pooling(16, pooling), Normalize()]
        SentenceTransformer(modules=modules, device="cpu").save(str(text_model := tmp_path / "own"))
    network = transformers.BertModel.from_pretrained(text_model)
    wanted = []
    for ids in ([2, 5, 3], [2, 7, 7, 6, 3]):  # Each alone, so with no padding.
        tokens = network(torch.tensor([ids])).last_hidden_state[0].detach()
        pooled = {"cls": tokens[0], "max": tokens.amax(0), "lasttoken": tokens[-1]}
        wanted.append(pooled[pooling] / pooled[pooling].norm() if pooling else tokens.mean(0))
    got = Encoder(text_model).fit_transform(["good", " ", "very very bad", None, np.nan])
    assert_allclose(got[[0, 2]], np.array(wanted), atol=1e-5)
    assert not got[[1, 3, 4]].any()


def test_a_long_text_is_cut_with_a_note_from_the_cache_too(text_model):
    for _ in range(2):
        with pytest.warns(TruncationWarning, match="1 of 2 texts"):
            got = Encoder(text_model, max_length=4).fit_transform(["very bad", "very bad good"])
        assert_allclose(got[0], got[1], atol=1e-6)


def test_the_cache_goes_by_content_and_resumes(image_model, photographs, monkeypatch):
    embedded, embed = [], ImageModel.embed
    monkeypatch.setattr(ImageModel, "embed", lambda s, x: embedded.extend(x) or embed(s, x))
    wanted = Encoder(image_model, cache=False).fit_transform(photographs)
    whole = photographs[4].read_bytes()
    photographs[4].write_bytes(whole[:200])
    with pytest.raises(unknot.InputError, match=r"4\.png is not a readable image"):
        Encoder(image_model, batch_size=2).fit_transform(photographs)

    embedded.clear()
    photographs[4].write_bytes(whole)
    assert_allclose(Encoder(image_model).fit_transform(photographs), wanted, atol=1e-5)
    shutil.copy(photographs[1], photographs[0])
    assert_allclose(Encoder(image_model).fit_transform(photographs[:1]), wanted[1:2], atol=1e-5)
    assert len(embedded) == 2


def change_prompt(folder):
    settings = {"prompts": {"other": "pan "}, "default_prompt_name": "other"}
    (folder / "config_sentence_transformers.json").write_text(json.dumps(settings))


def change_dense(folder):
    path = folder / "2_Dense/model.safetensors"
    save_file({name: -weights for name, weights in load_file(path).items()}, path)


def change_tokenizer(folder):
    (folder / "tokenizer_config.json").write_text('{"do_lower_case": false}')


@pytest.mark.parametrize("change", [change_prompt, change_dense, change_tokenizer])
def test_whatever_changes_an_embedding_renews_the_cache_and_is_refused_later(change, tmp_path):
    folder, texts = shutil.copytree(SENTENCES, tmp_path / "model"), ["Very GOOD"]
    encoder = Encoder(folder).fit()
    before = encoder.transform(texts)
    change(folder)
    wanted = SentenceTransformer(str(folder), device="cpu").encode(texts)
    assert np.abs(wanted - before).max() > 1e-2
    assert_allclose(Encoder(folder).fit_transform(texts), wanted, atol=1e-5)
    with pytest.raises(unknot.InputError, match="not those"):
        encoder.set_params().transform(texts)


def test_a_settings_file_that_is_added_later_is_refused(tmp_path):
    folder = shutil.copytree(SENTENCES.with_name("plain"), tmp_path / "model")
    encoder = Encoder(folder).fit()
    change_prompt(folder)
    with pytest.raises(unknot.InputError, match="not those"):
        encoder.set_params().transform(["good"])


def test_a_module_from_outside_the_library_is_not_imported(tmp_path):
    folder = shutil.copytree(SENTENCES, tmp_path / "model")
    modules = json.loads((folder / "modules.json").read_text())
    modules[-1]["type"] = "own.Layer"
    (folder / "modules.json").write_text(json.dumps(modules))
    (folder / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w').close()")
    with pytest.raises(unknot.InputError, match="code of its own"):
        Encoder(folder).fit_transform(["good"])
    assert not (tmp_path / "ran").exists()


def test_weights_that_are_absent_or_pickled_are_refused(tmp_path):
    folder = shutil.copytree(SENTENCES, tmp_path / "model")
    weights = load_file(path := folder / "model.safetensors")
    save_file({name: w.clone() for name, w in weights.items() if "query" not in name}, path)
    with pytest.raises(unknot.InputError, match="lacks the weights"):
        Encoder(folder).fit_transform(["good"])
    (folder / "2_Dense/model.safetensors").rename(folder / "2_Dense/pytorch_model.bin")
    with pytest.raises(unknot.InputError, match="safetensors"):
        Encoder(folder).fit()


def test_threads_share_one_loading_of_the_model(text_model, monkeypatch):
    texts = [["good", "very " * n + "bad"] for n in range(8)]
    encoder = Encoder(text_model, cache=False).fit()
    wanted, loads, load = list(map(encoder.transform, texts)), [], TextModel.__init__
    monkeypatch.setattr(TextModel, "__init__", lambda *given: loads.append(1) or load(*given))
    with ThreadPoolExecutor(4) as pool:
        assert_allclose(list(pool.map(encoder.set_params().transform, texts)), wanted, atol=1e-6)
    assert len(loads) == 1


def test_a_text_that_names_an_image_stays_a_text(text_model, image_model, photographs):
    sizes = TINY | {"intermediate_size": 16}
    config = transformers.CLIPConfig(
        text_config=sizes | {"vocab_size": 8, "bos_token_id": 2, "eos_token_id": 3},
        vision_config=sizes | {"image_size": 32, "patch_size": 8},
    )
    tokenizer = transformers.AutoTokenizer.from_pretrained(text_model)
    for part in (network := transformers.CLIPModel(config).eval(), tokenizer):
        part.save_pretrained(text_model)
    shutil.copy(image_model / "preprocessor_config.json", text_model)
    encoder, text = Encoder(text_model).fit(["good"]), str(photographs[0])
    wanted = network.get_text_features(**tokenizer([text], return_tensors="pt")).pooler_output
    assert_allclose(encoder.transform([text]), wanted.detach(), atol=1e-5)


def test_a_masked_autoencoder_sees_every_patch_in_any_batch(image_model, photographs, tmp_path):
    config = transformers.ViTMAEConfig(image_size=32, patch_size=8, intermediate_size=16, **TINY)
    config.initializer_range = 0.3
    transformers.ViTMAEForPreTraining(config).save_pretrained(folder := tmp_path / "masked")
    shutil.copy(image_model / "preprocessor_config.json", folder)
    pixels = transformers.AutoImageProcessor.from_pretrained(folder)(
        list(map(Image.open, photographs)), return_tensors="pt"
    )
    whole = transformers.ViTMAEModel.from_pretrained(folder, mask_ratio=0.0)
    wanted = whole(**pixels).last_hidden_state[:, 0].detach()
    assert_allclose(Encoder(folder, batch_size=4).fit_transform(photographs), wanted, atol=1e-5)


def test_a_cache_that_cannot_be_used_only_warns(text_model, tmp_path):
    (tmp_path / "cache").write_text("in the way")
    with pytest.warns(unknot.UnknotWarning, match="not cached"):
        assert Encoder(text_model).fit_transform(["good"]).any()


def test_a_saved_pipeline_insists_on_the_same_weights(text_model, tmp_path):
    texts, labels = ["good", "bad", "very good", "very bad"] * 10, ["+", "-"] * 20
    model = unknot.make_pipeline(Encoder(text_model, cache=False), unknot.AutoAdapter("linear"))
    unknot.save(model.fit(texts, labels, X_target=texts[:12]), tmp_path / "m.unknot")
    moved = text_model.rename(tmp_path / "moved")
    loaded = unknot.load(tmp_path / "m.unknot")
    with pytest.raises(unknot.InputError, match="text is not a folder"):
        loaded.predict(texts)
    loaded.set_params(encoder__model=moved)
    assert_array_equal(loaded.predict_proba(texts), model.predict_proba(texts))
    (moved / "vocab.txt").write_text("\n".join(reversed(WORDS)))
    with pytest.raises(unknot.InputError, match="not those that this model was fitted with"):
        loaded.set_params(encoder__model=moved).predict(texts)


def test_code_that_comes_with_a_model_is_not_run(text_model, tmp_path):
    (text_model / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    classes = {"AutoConfig": "own.Config", "AutoModel": "own.Model"}
    (text_model / "config.json").write_text(json.dumps({"model_type": "own", "auto_map": classes}))
    with pytest.raises(unknot.InputError, match="could not be loaded"):
        Encoder(text_model).fit_transform(["good"])
    assert not (tmp_path / "ran").exists()


def test_a_proxys_refusal_is_not_taken_for_a_wrong_name(monkeypatch, tmp_path):
    class Refusing(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_error(403)

    with HTTPServer(("127.0.0.1", 0), Refusing) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        address = f"http://127.0.0.1:{server.server_port}"
        monkeypatch.setattr("huggingface_hub.constants.ENDPOINT", address)
        monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
        with pytest.raises(unknot.InputError, match=r"proxy .* 403.*`hf download some/model`"):
            Encoder("some/model").fit()
        server.shutdown()


def test_a_model_from_the_hub_is_pinned_and_tells_like_from_unlike():
    try:
        encoder = Encoder("sentence-transformers/all-MiniLM-L6-v2").fit()
    except unknot.InputError as error:
        pytest.skip(str(error))
    a, b, c = encoder.transform(["A dog barks.", "The puppy is barking.", "Rates rose in May."])
    assert len(encoder.revision_) == 40
    assert a @ a == pytest.approx(1, abs=1e-5)
    assert a @ b > 0.6 > 0.2 > a @ c
