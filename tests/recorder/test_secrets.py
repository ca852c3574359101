import pytest

from testgen.recorder.secrets import Secrets
from testgen.records.runs import WITHHELD


@pytest.mark.parametrize(
    ("name", "value", "is_secret"),
    [
        ("KERAS_BACKEND", "torch", False),
        ("TOKENIZERS_PARALLELISM", "maybe", False),
        ("USE_AUTH", "1", False),
        ("PWD", "/home/ci/project2/Build", False),
        ("XLA_FLAGS", "--xla_force_host_platform_device_count=8", False),
        ("CUDA_VISIBLE_DEVICES", "GPU-8932f937-d72c-4106-c12f-20bd9faed9f6", False),
        ("PYTEST_ADDOPTS", "-m 'not gpu' --ignore=tests/test_Conv2dTransposeLayer3D.py", False),
        ("HF_TOKEN", "abc", True),
        ("DB_PWD", "abc", True),
        ("OPENAI_APIKEY", "abc", True),
        ("DATABASE", "host=db password=abc", True),
        ("ENDPOINT", "https://example.invalid/?access_token=abc", True),
        ("ANY", "ghp_" + "x" * 36, True),
        ("ANY", "a1" * 16, True),
        ("ANY", "Zm9v/YmFy+Zm9v/YmFy+Zm9v/YmFy+Zm9v/YmFy==", True),
    ],
)
def test_a_variable_is_withheld_by_its_name_or_its_look(name, value, is_secret):
    assert Secrets({}).variable(name, value) == (WITHHELD if is_secret else value)


def test_only_the_secret_part_of_the_options_is_withheld():
    options = "-m gpu --api-key=abc --token abc -x"
    assert Secrets({}).variable("PYTEST_ADDOPTS", options) == f"-m gpu '--api-key={WITHHELD}' --token '{WITHHELD}' -x"
