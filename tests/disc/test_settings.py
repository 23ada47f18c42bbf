import json

import pytest

from disc.config_file import read_config_file
from disc.io import InputError
from disc.settings import resolve_settings


def read(tmp_path, content, encoding="utf-8"):
    path = tmp_path / "config.json"
    path.write_text(content if isinstance(content, str) else json.dumps(content), encoding)
    return read_config_file(path)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_laid_out_like_the_authors_sample_gives_the_defaults(tmp_path, encoding):
    structure = {"depth": "16_8_1", "repeats": 3, "dimension_number": 512, "compress_dimension": 50}
    structure |= {"noise_intensity": 0.1, "dropout_rate": 0.5, "output_scale_factor": 2}
    structure |= {"z_score_library_size_factor": 1000000, "outlier_cutoff": 3}
    training = {"learning_rate": 0.001, "alpha_r": 5, "alpha_p1": 1.5, "alpha_p2": 0.35, "alpha_c": 3}
    training |= {"beta_1": 1, "beta_4": "1.65 * m * 1E-5", "beta_5": "6.3 * 1E-5", "beta_10": 1e-4}
    given = read(tmp_path, {"model_structure": structure, "training": training}, encoding)
    assert vars(resolve_settings(given, 2000)) == pytest.approx(vars(resolve_settings({}, 2000)))
    assert resolve_settings(given, 2000).beta_4 == pytest.approx(0.033)


def test_the_keys_that_the_original_ignores_are_honoured(tmp_path):
    settings = resolve_settings(read(tmp_path, {"model_structure": {"repeats": 5, "outlier_cutoff": 2.5}}))
    assert (settings.repeat, settings.outlier_cutoff) == (5, 2.5)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ({"training": {"learning_rat": 1}}, "did you mean 'learning_rate'"),
        ({"trainig": {}}, "did you mean 'training'"),
        ({"training": {"depth": "8_1"}}, "belongs under 'model_structure'"),
        ({"depth": "8_1"}, "belongs under 'model_structure'"),
        ({"training": {"batch_size": 64}}, "--batch-size"),
        ({"training": {"alpha_c": 4}}, "alpha_c"),
        ({"training": {"beta_4": "print(1)"}}, "number or a product"),
        ({"training": {"beta_4": "2 ** m"}}, "number or a product"),
        ({"training": {"beta_4": "-1 * m"}}, "at least 0"),
        ({"model_structure": {"repeat": 2, "repeats": 3}}, "twice"),
        ('{"training": {"beta_1": 1, "beta_1": 2}}', "twice"),
        ('{"training": {"beta_1": NaN}}', "beta_1 must be"),
        ('{"training": {"beta_1": 1,}}', "not valid JSON"),
        ({"training": 3}, "must hold an object"),
        ([], "must hold an object"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(tmp_path, content, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, content)


@pytest.mark.parametrize(
    "given",
    [
        {"depth": "16_8"},
        {"depth": "1"},
        {"depth": "0_1"},
        {"depth": 16},
        {"repeat": 0},
        {"repeat": 2.5},
        {"repeat": True},
        {"dropout_rate": 0},
        {"dropout_rate": 1.5},
        {"learning_rate": float("inf")},
        {"batch_size": None},
        {"max_cells": 0},
        {"library_size_factor": "mean"},
        {"library_size_factor": 0},
        {"schedule": "fast"},
        {"schedule": "auto", "round_number": 2},
        {"schedule": "paper", "precision": "bfloat16"},
        {"sead": 1},
    ],
    ids=str,
)
def test_bad_settings_are_refused_by_name(given):
    with pytest.raises(InputError, match=list(given)[-1]):
        resolve_settings(given)


@pytest.mark.parametrize("flag", ["warm_up_cells", "round_number", "training_round_size"])
def test_a_stopping_flag_selects_the_paper_schedule(flag):
    assert resolve_settings({}).schedule == "auto"
    assert resolve_settings({flag: 5}).schedule == "paper"
