import pytest

from peakflow.errors import PeakflowError
from peakflow.install.cuda import choose_version
from peakflow.install.pip import requirements


@pytest.mark.parametrize(
    ("driver", "cards", "version"), [(13_000, [90], 13), (13_010, [90, 70], 12), (12_020, [90], 12), (13_000, [60], 12)]
)
def test_cuda_is_chosen_by_driver_and_cards(driver, cards, version):
    assert choose_version(driver, cards) == version


def test_a_driver_before_525_is_named():
    with pytest.raises(PeakflowError, match="525"):
        choose_version(11_080, [80])


def test_an_extra_lists_only_what_it_adds():
    assert set(requirements("cuda12")) == {"cuda-bindings", "nvidia-cuda-nvrtc-cu12", "nvidia-cublas-cu12", "pycuda"}
